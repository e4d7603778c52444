# Spot machines, for pods that tolerate the taint.
apiVersion: poolwright.dev/v1
kind: NodePool
metadata:
  name: batch
spec:
  templateRef:
    name: default
  taints:
    - { key: batch, effect: NoSchedule }
  requirements:
    - key: poolwright.dev/capacity-type
      operator: In
      values: [spot]
  limits:
    nodes: 20
  consolidation:
    policy: WhenEmpty
