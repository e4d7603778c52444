# A small cluster that Karpenter runs, written by hand in the shape that this prints, less the fields that no plan reads:
#   kubectl get nodes,pods,daemonsets,pdb,pvc,pv,storageclasses,csinodes,nodeclaims -A -o yaml
# The prices in catalog.json are invented.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-10.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-1-10.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.large
        topology.kubernetes.io/zone: us-east-1a
        eks.amazonaws.com/nodegroup: system
        eks.amazonaws.com/capacityType: ON_DEMAND
    status:
      allocatable: { cpu: 1920m, memory: 6926Mi, pods: '29' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-21.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-1-21.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1a
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
    status:
      allocatable: { cpu: 3920m, memory: 14207Mi, pods: '58' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-2-34.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-2-34.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.2xlarge
        topology.kubernetes.io/zone: us-east-1b
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
    status:
      allocatable: { cpu: 7920m, memory: 29407Mi, pods: '58' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-3-47.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-3-47.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1c
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
    status:
      allocatable: { cpu: 3920m, memory: 14207Mi, pods: '58' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-1-58.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-1-58.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: m6i.large
        topology.kubernetes.io/zone: us-east-1a
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
    status:
      allocatable: { cpu: 1920m, memory: 6926Mi, pods: '29' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: v1
    kind: Node
    metadata:
      name: ip-10-0-2-63.ec2.internal
      creationTimestamp: '2026-09-01T08:00:00Z'
      labels:
        kubernetes.io/hostname: ip-10-0-2-63.ec2.internal
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
        node.kubernetes.io/instance-type: c6i.2xlarge
        topology.kubernetes.io/zone: us-east-1b
        karpenter.sh/nodepool: batch
        karpenter.sh/capacity-type: spot
        workload: batch
    spec:
      taints: [{ key: workload, value: batch, effect: NoSchedule }]
    status:
      allocatable: { cpu: 7920m, memory: 14207Mi, pods: '58' }
      conditions: [{ type: Ready, status: 'True' }]
  - apiVersion: karpenter.sh/v1
    kind: NodeClaim
    metadata: { name: batch-x7k2p }
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
    status: { nodeName: ip-10-0-2-63.ec2.internal }
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: aws-node, namespace: kube-system }
    spec:
      template:
        spec:
          tolerations: [{ operator: Exists }]
          containers: [{ name: aws-node, resources: { requests: { cpu: 50m, memory: 64Mi } } }]
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: kube-proxy, namespace: kube-system }
    spec:
      template:
        spec:
          tolerations: [{ operator: Exists }]
          containers: [{ name: kube-proxy, resources: { requests: { cpu: 100m, memory: 64Mi } } }]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: karpenter-6b8f7c-q4w8z
      namespace: kube-system
      labels: { app: karpenter, pod-template-hash: 6b8f7c }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: karpenter-6b8f7c, controller: true }]
    spec:
      nodeName: ip-10-0-1-10.ec2.internal
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{ key: karpenter.sh/nodepool, operator: DoesNotExist }]
      containers: [{ name: karpenter, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7d9c5b-2xk9d
      namespace: shop
      labels: { app: web, pod-template-hash: 7d9c5b }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c5b, controller: true }]
    spec:
      nodeName: ip-10-0-1-21.ec2.internal
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: { matchLabels: { app: web } }
      containers: [{ name: web, resources: { requests: { cpu: 1500m, memory: 2Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7d9c5b-8fj4m
      namespace: shop
      labels: { app: web, pod-template-hash: 7d9c5b }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c5b, controller: true }]
    spec:
      nodeName: ip-10-0-2-34.ec2.internal
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: { matchLabels: { app: web } }
      containers: [{ name: web, resources: { requests: { cpu: 1500m, memory: 2Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-7d9c5b-t6vbn
      namespace: shop
      labels: { app: web, pod-template-hash: 7d9c5b }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c5b, controller: true }]
    spec:
      nodeName: ip-10-0-3-47.ec2.internal
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: { matchLabels: { app: web } }
      containers: [{ name: web, resources: { requests: { cpu: 1500m, memory: 2Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-5f6d8c-c5hzr
      namespace: shop
      labels: { app: api, pod-template-hash: 5f6d8c }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: api-5f6d8c, controller: true }]
    spec:
      nodeName: ip-10-0-1-21.ec2.internal
      nodeSelector: { karpenter.sh/capacity-type: on-demand }
      containers: [{ name: api, resources: { requests: { cpu: '1', memory: 3Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-5f6d8c-m2pqw
      namespace: shop
      labels: { app: api, pod-template-hash: 5f6d8c }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: api-5f6d8c, controller: true }]
    spec:
      nodeName: ip-10-0-2-34.ec2.internal
      nodeSelector: { karpenter.sh/capacity-type: on-demand }
      containers: [{ name: api, resources: { requests: { cpu: '1', memory: 3Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-5f6d8c-z9d7s
      namespace: shop
      labels: { app: api, pod-template-hash: 5f6d8c }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: api-5f6d8c, controller: true }]
    spec:
      nodeName: ip-10-0-3-47.ec2.internal
      nodeSelector: { karpenter.sh/capacity-type: on-demand }
      containers: [{ name: api, resources: { requests: { cpu: '1', memory: 3Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: postgres-0
      namespace: shop
      labels: { app: postgres }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: postgres, controller: true }]
    spec:
      nodeName: ip-10-0-2-34.ec2.internal
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data-postgres-0 } }]
      containers: [{ name: postgres, resources: { requests: { cpu: '2', memory: 12Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: debug
      namespace: shop
      labels: { app: debug }
    spec:
      nodeName: ip-10-0-3-47.ec2.internal
      containers: [{ name: debug, resources: { requests: { cpu: 100m, memory: 128Mi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: grafana-84c7fd-h3n6x
      namespace: monitoring
      labels: { app: grafana, pod-template-hash: 84c7fd }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: grafana-84c7fd, controller: true }]
    spec:
      nodeName: ip-10-0-1-58.ec2.internal
      nodeSelector: { karpenter.sh/nodepool: default }
      containers: [{ name: grafana, resources: { requests: { cpu: 500m, memory: 1Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: v1
    kind: Pod
    metadata:
      name: nightly-report-w5r8k
      namespace: data
      labels: { app: report }
      annotations: { karpenter.sh/do-not-disrupt: 'true' }
      ownerReferences: [{ apiVersion: batch/v1, kind: Job, name: nightly-report, controller: true }]
    spec:
      nodeName: ip-10-0-2-63.ec2.internal
      nodeSelector: { workload: batch }
      tolerations: [{ key: workload, value: batch, effect: NoSchedule }]
      containers: [{ name: report, resources: { requests: { cpu: '6', memory: 10Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: 'True' }] }
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: web, namespace: shop }
    spec: { maxUnavailable: 1, selector: { matchLabels: { app: web } } }
    status: { disruptionsAllowed: 1, currentHealthy: 3, desiredHealthy: 2, expectedPods: 3 }
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: postgres, namespace: shop }
    spec: { minAvailable: 1, selector: { matchLabels: { app: postgres } } }
    status: { disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 }
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: { name: gp3 }
    provisioner: ebs.csi.aws.com
    volumeBindingMode: WaitForFirstConsumer
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data-postgres-0
      namespace: shop
      annotations: { pv.kubernetes.io/bind-completed: 'yes' }
    spec:
      storageClassName: gp3
      volumeName: pvc-3e1b7a52
      accessModes: [ReadWriteOnce]
      resources: { requests: { storage: 100Gi } }
    status: { phase: Bound }
  - apiVersion: v1
    kind: PersistentVolume
    metadata: { name: pvc-3e1b7a52 }
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      capacity: { storage: 100Gi }
      claimRef: { namespace: shop, name: data-postgres-0 }
      csi: { driver: ebs.csi.aws.com, volumeHandle: vol-0a1b2c3d4e5f60718 }
      nodeAffinity:
        required:
          nodeSelectorTerms:
            - matchExpressions: [{ key: topology.kubernetes.io/zone, operator: In, values: [us-east-1b] }]
    status: { phase: Bound }
  - apiVersion: storage.k8s.io/v1
    kind: CSINode
    metadata: { name: ip-10-0-2-34.ec2.internal }
    spec:
      drivers: [{ name: ebs.csi.aws.com, allocatable: { count: 26 } }]
