# Records a trace of the cluster's workloads, with read access only. It needs nothing else of poolwright's.
# Set the image, apply this, and copy the trace out at any time:
#   kubectl -n poolwright-record exec record-0 -- cat /trace/trace.jsonl > trace.jsonl
# Deleting all this deletes the trace too.
apiVersion: v1
kind: Namespace
metadata: { name: poolwright-record }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: record, namespace: poolwright-record }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: poolwright-record }
rules:
  - apiGroups: ['']
    resources: [namespaces, pods, persistentvolumeclaims, persistentvolumes, limitranges]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - { apiGroups: [batch], resources: [jobs], verbs: [list, watch] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch] }
  - { apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch] }
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch] }
  - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: poolwright-record }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright-record }
subjects: [{ kind: ServiceAccount, name: record, namespace: poolwright-record }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: record, namespace: poolwright-record }
spec:
  serviceName: record
  selector:
    matchLabels: { app.kubernetes.io/name: poolwright-record }
  template:
    metadata:
      labels: { app.kubernetes.io/name: poolwright-record }
    spec:
      serviceAccountName: record
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: record
          image: poolwright:0.1.0 # An image with poolwright on its PATH.
          command: [poolwright, record, --file, /trace/trace.jsonl]
          resources:
            requests: { cpu: 100m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: trace, mountPath: /trace }
  volumeClaimTemplates:
    - metadata: { name: trace }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
