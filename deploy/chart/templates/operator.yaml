{{- $ports := list .Values.health.port .Values.metrics.port }}
{{- if .Values.webhook.enabled }}{{ $ports = append $ports .Values.webhook.port }}{{ end }}
{{- if ne (len $ports) (len (uniq (toStrings $ports))) }}
{{- fail "health.port, metrics.port and webhook.port must differ. Change one of them." }}
{{- end }}
{{- $aws := .Values.aws | default dict }}
{{- $clusterApi := .Values.clusterApi | default dict }}
{{- $provider := (.Values.external).name }}
{{- $kubeconfig := and (not .Values.observe) $clusterApi.kubeconfigSecret }}
{{- if not .Values.observe }}
{{- if and (ne .Values.cloud "cluster-api") (compact (values $clusterApi)) }}
{{- fail "The values under clusterApi are for cloud: cluster-api. Remove them, or change cloud." }}
{{- end }}
{{- if ne (eq .Values.cloud "external") (not (empty $provider)) }}
{{- fail "cloud: external goes with your provider's name as external.name. Set both or neither." }}
{{- end }}
{{- if and (has .Values.cloud (list "cluster-api" "external")) (eq .Values.clusterName "local") }}
{{- fail (printf "cloud: %s needs the cluster's own name as clusterName. Set it." .Values.cloud) }}
{{- end }}
{{- end }}
{{- $env := .Values.env | default list }}
{{- if .Values.observe }}
{{- if .Values.webhook.enabled }}
{{- fail "An observer syncs nothing from Git. Turn off webhook.enabled or observe." }}
{{- end }}
{{- else if eq .Values.cloud "aws" }}
{{- if or (not $aws.region) (eq .Values.clusterName "local") }}
{{- fail "cloud: aws needs aws.region, and the EKS cluster's name as clusterName. Set both." }}
{{- end }}
{{- $env = prepend $env (dict "name" "AWS_REGION" "value" $aws.region) }}
{{- else if compact (values $aws) }}
{{- fail "The values under aws are for cloud: aws. Remove them, or change cloud." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "poolwright.metadata" (list . "poolwright" "operator") | nindent 2 }}
spec:
  {{- /* Observers elect no leader, so a second would count everything twice. */}}
  replicas: {{ if .Values.observe }}{{ min 1 .Values.replicas }}{{ else }}{{ .Values.replicas }}{{ end }}
  selector:
    matchLabels: {{- include "poolwright.selector" "operator" | nindent 6 }}
  strategy:
    {{- /* The nodes that it may use are few, and may have no room for one more. */}}
    rollingUpdate: { maxUnavailable: 1 }
  template:
    metadata: {{- include "poolwright.podMetadata" (list . "operator") | nindent 6 }}
    spec:
      serviceAccountName: poolwright
      {{- /* A stop waits up to 30 s for running work, and then gives up the Lease. */}}
      terminationGracePeriodSeconds: 45
      {{- $dns := .Values.dnsPolicy | default "ClusterFirst" }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- /* On the host's network, Kubernetes reads ClusterFirst as Default. */}}
      {{- if eq $dns "ClusterFirst" }}{{ $dns = "ClusterFirstWithHostNet" }}{{ end }}
      {{- end }}
      dnsPolicy: {{ $dns }}
      {{- include "poolwright.pod" . | nindent 6 }}
      affinity: {{- include "poolwright.affinity" . | nindent 8 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "poolwright.selector" "operator" | nindent 14 }}
        {{- end }}
      containers:
        - name: operator
          {{- include "poolwright.container" . | nindent 10 }}
          args:
            - run
            {{- if .Values.observe }}
            - --observe=true
            {{- else }}
            - --cloud={{ $provider | default .Values.cloud }}
            - {{ printf "--cluster-name=%s" .Values.clusterName | quote }}
            {{- with $aws.interruptionQueue }}
            - --interruption-queue={{ . }}
            {{- end }}
            {{- with $clusterApi.namespace }}
            - --cluster-namespace={{ . }}
            {{- end }}
            {{- if $kubeconfig }}
            - --management-kubeconfig=/var/run/management/value
            {{- end }}
            {{- with .Values.prometheusUrl }}
            - {{ printf "--prometheus-url=%s" . | quote }}
            {{- end }}
            - --leader-elect=true
            - --steer={{ .Values.steer }}
            - --repair-pinned-volumes={{ .Values.repairPinnedVolumes }}
            {{- end }}
            {{- with .Values.costLabel }}
            - {{ printf "--cost-label=%s" . | quote }}
            {{- end }}
            {{- with .Values.podSelector }}
            - {{ printf "--pod-selector=%s" . | quote }}
            {{- end }}
            - --namespace={{ .Release.Namespace }}
            - --bind-address=0.0.0.0
            - --health-port={{ .Values.health.port }}
            - --metrics-port={{ .Values.metrics.port }}
            {{- if .Values.webhook.enabled }}
            - --webhook-port={{ .Values.webhook.port }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - { name: health, containerPort: {{ .Values.health.port }} }
            - { name: metrics, containerPort: {{ .Values.metrics.port }} }
            {{- if .Values.webhook.enabled }}
            - { name: webhook, containerPort: {{ .Values.webhook.port }} }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 10
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if $kubeconfig }}
            - { name: management, mountPath: /var/run/management, readOnly: true }
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- with $kubeconfig }}
        - { name: management, secret: { secretName: {{ quote . }}, items: [{ key: value, path: value }] } }
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "poolwright.metadata" (list . "poolwright" "operator") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "poolwright.selector" "operator" | nindent 6 }}
