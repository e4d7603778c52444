# docs/install.md describes each value. One that values.schema.json does not know is an error.

# For a parent chart's `condition`. This chart does not read it.
enabled: true

# Required, unless it only observes. Where machines come from. `local` also runs the machine simulator.
cloud: ''
# Marks this cluster's machines in the cloud. Never change it while machines run.
clusterName: local

# Writes nothing, and logs and exports what it would do. See docs/observe.md.
observe: false
# Launches only for pending pods with these labels, such as `team=web`. Default: all.
podSelector: ''
# The key of a label, such as team, by which the metrics also group cost.
costLabel: ''
# Answers the queries of rollout.analysis, such as `http://prometheus.monitoring:9090`.
prometheusUrl: ''

image:
  repository: poolwright
  # Default: the chart's appVersion.
  tag: ''
  # Wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
logLevel: info
steer: true
repairPinnedVolumes: false
# Grants patch on all pods, which the hand-over of single replicas needs.
handOver: false
extraArgs: []
env: []

crds:
  install: true

serviceAccount:
  annotations: {}

resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 2Gi }
priorityClassName: system-cluster-critical
dnsPolicy: ClusterFirst
hostNetwork: false
nodeSelector: {}
# The operator still keeps off its own nodes.
affinity: {}
tolerations:
  - { key: CriticalAddonsOnly, operator: Exists }
# Set over the defaults, which meet the `restricted` Pod Security Standard.
podSecurityContext: {}
securityContext: {}
podAnnotations: {}
podLabels: {}
volumes: []
volumeMounts: []

health:
  port: 8081
metrics:
  port: 8080
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
webhook:
  enabled: false
  port: 9292

# For `cloud: aws`, where clusterName is the EKS cluster's. See docs/eks.md.
aws:
  region: ''
  interruptionQueue: ''
  # For IRSA. Pod Identity needs no value.
  roleArn: ''

# For `cloud: cluster-api`, where clusterName is the Cluster's. See docs/cluster-api.md.
clusterApi:
  # The Cluster's. Default: default.
  namespace: ''
  # A Secret whose key `value` is a kubeconfig of the management cluster. Default: this is that cluster.
  kubeconfigSecret: ''

# For `cloud: external`, with an image that has a provider of your own. See docs/providers.md.
external:
  name: ''

# For `cloud: local`.
local:
  simulator:
    # Turn it off in a sandbox, which runs the machines itself.
    enabled: true
    resources:
      requests: { cpu: 100m, memory: 256Mi }
      limits: { memory: 1Gi }
