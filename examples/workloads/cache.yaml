# Each replica has a volume. It is made in the zone of the pod's first node, and ties the pod to that zone.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: zonal
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  namespace: default
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: cache }
  template:
    metadata:
      labels: { app: cache }
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          minDomains: 3
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: { app: cache }
      containers:
        - name: cache
          image: redis:8
          resources:
            requests: { cpu: 500m, memory: 2Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        storageClassName: zonal
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
