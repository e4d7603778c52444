{{- if include "poolwright.simulates" . }}
{{- /* It may write what only a kubelet should, so it does not share the operator's account. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "poolwright.metadata" (list . "poolwright-simulator" "simulator") | nindent 2 }}
{{- include "poolwright.rbac" (list . "poolwright-simulator" "simulator" (list "simulator")) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "poolwright.metadata" (list . "poolwright-simulator" "simulator") | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "poolwright.selector" "simulator" | nindent 6 }}
  template:
    metadata: {{- include "poolwright.podMetadata" (list . "simulator") | nindent 6 }}
    spec:
      serviceAccountName: poolwright-simulator
      {{- include "poolwright.pod" . | nindent 6 }}
      affinity: {{- include "poolwright.affinity" . | nindent 8 }}
      containers:
        - name: simulator
          {{- include "poolwright.container" . | nindent 10 }}
          args:
            - simulator
            - --log-level={{ .Values.logLevel }}
          {{- with ((.Values.local).simulator).resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
