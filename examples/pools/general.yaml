# Which machines may run, and how they change.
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
    cpu: 64
  disruption:
    budgets:
      - nodes: 1
  # These waits are short to suit simulated machines. For real ones, leave them out.
  startup:
    timeout: 30s
  rollout:
    settle: 1s
    soak: 3s
