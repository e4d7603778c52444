apiVersion: v1
kind: Service
metadata:
  {{- include "poolwright.metadata" (list . "poolwright" "operator") | nindent 2 }}
spec:
  selector: {{- include "poolwright.selector" "operator" | nindent 4 }}
  ports:
    - { name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics }
{{- if .Values.webhook.enabled }}
---
{{- /* A Service of its own, so that exposing it does not expose the metrics. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "poolwright.metadata" (list . "poolwright-webhook" "webhook") | nindent 2 }}
spec:
  selector: {{- include "poolwright.selector" "operator" | nindent 4 }}
  ports:
    - { name: webhook, port: 80, targetPort: webhook }
{{- end }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "poolwright.metadata" (list $ "poolwright" "operator") | fromYaml }}
  {{- mergeOverwrite $metadata (dict "labels" (.labels | default dict)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "poolwright.selector" "operator" | nindent 6 }}
  endpoints:
    - { port: metrics, path: /metrics, interval: {{ .interval }} }
{{- end }}
{{- end }}
