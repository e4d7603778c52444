{{- if not .Values.observe }}
{{- /* Otherwise the renewal of the Lease queues behind the operator's own bulk writes. */ -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- omit (include "poolwright.metadata" (list . "poolwright-leader-election" "operator") | fromYaml) "namespace" | toYaml | nindent 2 }}
spec:
  priorityLevelConfiguration: { name: leader-election }
  matchingPrecedence: 200
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: poolwright, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: ['*']
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
