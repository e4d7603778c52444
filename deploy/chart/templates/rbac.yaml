apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolwright.metadata" (list . "poolwright" "operator") | nindent 2 }}
  {{- $annotations := deepCopy ((.Values.serviceAccount).annotations | default dict) }}
  {{- with and (not .Values.observe) (.Values.aws).roleArn }}{{ $_ := set $annotations "eks.amazonaws.com/role-arn" . }}{{ end }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $parts := list "operator" .Values.cloud }}
{{- if .Values.steer }}{{ $parts = append $parts "steer" }}{{ end }}
{{- if .Values.repairPinnedVolumes }}{{ $parts = append $parts "repairPinnedVolumes" }}{{ end }}
{{- if .Values.handOver }}{{ $parts = append $parts "handOver" }}{{ end }}
{{- if .Values.webhook.enabled }}{{ $parts = append $parts "webhook" }}{{ end }}
{{- if .Values.observe }}{{ $parts = list "observe" }}{{ end }}
{{- include "poolwright.rbac" (list . "poolwright" "operator" $parts) }}
