{{- /* Helm never upgrades what lies in crds/, so these are templates. Deleting a CRD would delete every pool. */}}
{{- if .Values.crds.install }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $folder := .Values.observe | default false | ternary (list "crds") (list "crds" .Values.cloud) }}
{{- range $path, $_ := $.Files.Glob (printf "generated/%s/*.yaml" $folder) }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (merge dict $kept ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
