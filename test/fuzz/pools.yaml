# A valid file that sets most fields, for the fuzzer to break.
apiVersion: poolwright.dev/v1
kind: NodeTemplate
metadata: { name: default, labels: &team { team: web } }
spec:
  image: { family: al2023, version: v20260801 }
  disks: [{ device: /dev/xvda, size: 30Gi, type: gp3, iops: 3000, encrypted: true }]
  kubelet:
    maxPods: 110
    kubeReserved: { cpu: 100m, memory: 1Gi }
    evictionHard: { memory.available: 5% }
  userData: |
    bootSeconds: 1
  aws: { instanceProfile: nodes, subnets: [{ tags: *team }], securityGroups: [{ id: sg-1 }] }
  tags: { <<: *team, stage: test }
  planning: { volumeLimits: { ebs.csi.aws.com: 5 }, resources: { hugepages-2Mi: 1Gi } }
---
apiVersion: poolwright.dev/v1
kind: NodePool
metadata: { name: general }
spec:
  templateRef: { name: default }
  labels: { tier: general }
  taints: [{ key: spare, value: 'yes', effect: PreferNoSchedule }]
  startupTaints: [{ key: agent-not-ready, effect: NoSchedule }]
  annotations: { owner: web }
  requirements:
    - { key: poolwright.dev/instance-cpu, operator: Gt, values: ['1'] }
    - { key: poolwright.dev/capacity-type, operator: In, values: [spot, on-demand] }
  weight: 1
  limits: { cpu: 64, memory: 1Ti, nodes: 10 }
  minNodes: 1
  headroom: [{ count: 2, requests: { cpu: 0.5, memory: 1Gi } }]
  expireAfter: 30d
  startup: { timeout: 15m, waitFor: [kube-system/agent] }
  consolidation: { policy: WhenEmptyOrUnderutilized, after: 5m }
  rollout: { settle: 30s, canary: 1, soak: 5m, maxSurge: 10%, byZone: true, progressDeadline: 1h }
  disruption:
    budgets: [{ nodes: 50% }, { nodes: 1, reasons: [Expired], schedule: 0 9 * * 1-5, duration: 8h }]
    windows: [{ schedule: 0 22 * * *, duration: 6h, timeZone: Europe/Berlin, reasons: [Drifted] }]
    drainTimeout: 1h
  replaces: { matchLabels: { old: pool } }
---
apiVersion: poolwright.dev/v1
kind: GitSource
metadata: { name: pools }
spec:
  url: https://example.com/pools.git
  ref: { branch: main }
  interval: 1m
  patches: [{ target: { kind: NodePool, name: general }, patch: [{ op: add, path: /spec/weight, value: 2 }] }]
