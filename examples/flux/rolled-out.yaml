# Ready once every node of the listed pools is current. Name it in `dependsOn` to wait for a roll.
# It applies nothing, so a fix never queues behind it: `path` holds a kustomization.yaml with `resources: []`.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: pools-rolled-out
  namespace: flux-system
spec:
  dependsOn: [{ name: pools }]
  sourceRef: { kind: GitRepository, name: pools }
  path: ./empty
  interval: 10m
  retryInterval: 1m
  timeout: 5m
  prune: false
  healthChecks:
    - { apiVersion: poolwright.dev/v1, kind: NodePool, name: general }
  healthCheckExprs:
    - apiVersion: poolwright.dev/v1
      kind: NodePool
      failed: >-
        has(status.undoneTo) || status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
      current: >-
        ['Ready', 'RolledOut'].all(t, status.conditions.exists(c, c.type == t && c.status == 'True'))
