{{/* Names are fixed: a cluster has one operator, so a second release fails instead of fighting the first. */}}

{{/* Takes the component's name. */}}
{{- define "poolwright.selector" -}}
app.kubernetes.io/name: poolwright
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "poolwright.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context, the object's name and the component's name. */}}
{{- define "poolwright.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "poolwright.selector" (index . 2) | nindent 2 }}
  {{- include "poolwright.labels" $root | nindent 2 }}
{{- end }}

{{/* Takes the root context and the component's name. The selector's labels win over the user's. */}}
{{- define "poolwright.podMetadata" -}}
{{- $values := (index . 0).Values -}}
labels:
  {{- merge (include "poolwright.selector" (index . 1) | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Empty unless the simulator runs. `helm upgrade --reuse-values` from an earlier chart gives no `enabled`. */}}
{{- define "poolwright.simulates" -}}
{{- $enabled := dig "simulator" "enabled" true (.Values.local | default dict) }}
{{- if and (eq .Values.cloud "local") (not .Values.observe) $enabled }}true{{ end }}
{{- end }}

{{/* Takes the defaults and the user's fields. Unlike merge, it keeps a false or a zero. A null drops the default. */}}
{{- define "poolwright.over" -}}
{{- $fields := index . 0 }}
{{- range $key, $value := index . 1 }}
{{- $_ := set $fields $key $value }}
{{- if kindIs "invalid" $value }}{{ $_ := unset $fields $key }}{{ end }}
{{- end }}
{{- toYaml $fields }}
{{- end }}

{{- define "poolwright.pod" -}}
{{- $security := dict "runAsNonRoot" true "runAsUser" 1000 "runAsGroup" 1000 "fsGroup" 1000 "seccompProfile" (dict "type" "RuntimeDefault") -}}
securityContext: {{- include "poolwright.over" (list $security .Values.podSecurityContext) | nindent 2 }}
nodeSelector: {{- merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict) | toYaml | nindent 2 }}
{{- $fields := pick .Values "imagePullSecrets" "priorityClassName" "tolerations" }}
{{- /* An observer must not preempt anyone's pod. */}}
{{- if .Values.observe }}{{ $fields = omit $fields "priorityClassName" }}{{ end }}
{{- range $key, $value := $fields }}
{{- with $value }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* On a node of its own pools, the operator could drain away the means of launching its successor. */}}
{{- define "poolwright.affinity" -}}
{{- $ours := list (dict "key" "poolwright.dev/pool" "operator" "DoesNotExist") }}
{{- if eq .Values.cloud "local" }}
{{- /* A simulated node runs no container. Once released, this is the label that tells of it. */}}
{{- $ours = append $ours (dict "key" "poolwright.dev/capacity-type" "operator" "DoesNotExist") }}
{{- end }}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- $node := $affinity.nodeAffinity | default dict }}
{{- $terms := ($node.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) }}
{{- /* A node need match only one term, so each gets ours. */}}
{{- range $terms }}{{ $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $ours) }}{{ end }}
{{- $_ := set $node "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- set $affinity "nodeAffinity" $node | toYaml }}
{{- end }}

{{- define "poolwright.container" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy | default "IfNotPresent" }}
terminationMessagePolicy: FallbackToLogsOnError
{{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
securityContext: {{- include "poolwright.over" (list $security .Values.securityContext) | nindent 2 }}
{{- end }}

{{/* Takes the root context, the account's name, the component's name and keys of generated/rbac.yaml. */}}
{{- define "poolwright.rbac" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- $metadata := include "poolwright.metadata" (slice . 0 3) | fromYaml }}
{{- $grants := $root.Files.Get "generated/rbac.yaml" | fromYaml }}
{{- $scopes := dict }}
{{- range index . 3 }}
{{- range $scope, $rules := get $grants . | default dict }}
{{- $place := eq $scope "release" | ternary $root.Release.Namespace (eq $scope "cluster" | ternary "" $scope) }}
{{- $clusterApi := $root.Values.clusterApi | default dict }}
{{- if eq $scope "(machines)" }}{{ $place = $clusterApi.namespace | default "default" }}{{ end }}
{{- if and $rules (not (and (eq $scope "(machines)") $clusterApi.kubeconfigSecret)) }}
{{- $_ := set $scopes $place (concat (get $scopes $place | default list) $rules) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $namespace, $rules := $scopes }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $own := omit $metadata "namespace" }}
{{- if $namespace }}{{ $_ := set $own "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $own | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $own | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ $root.Release.Namespace | quote }} }
{{- end }}
{{- end }}
