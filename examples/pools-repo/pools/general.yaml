apiVersion: poolwright.dev/v1
kind: NodePool
metadata:
  name: general
spec:
  templateRef:
    name: default
  requirements:
    - key: poolwright.dev/instance-category
      operator: In
      values: [c, m]
  limits:
    cpu: 200
  disruption:
    budgets:
      - nodes: 10%
