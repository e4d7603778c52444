# Generated from crds/ by `npm run generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.poolwright.dev
spec:
  group: poolwright.dev
  scope: Cluster
  names:
    kind: NodePool
    listKind: NodePoolList
    plural: nodepools
    singular: nodepool
    shortNames:
      - pwp
    categories:
      - poolwright
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Template
          type: string
          jsonPath: .spec.templateRef.name
        - name: Nodes
          type: integer
          jsonPath: .status.nodes
        - name: Updated
          type: integer
          jsonPath: .status.updatedNodes
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Cost/h
          type: number
          jsonPath: .status.hourlyCost
        - name: Hash
          type: string
          jsonPath: .status.templateHash
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: Which machines may run, and how they change.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - templateRef
              properties:
                templateRef:
                  type: object
                  required:
                    - name
                  description: The template of the machines. Its content is hashed, not its name.
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: The name of the NodeTemplate.
                labels:
                  description: Labels on every node.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                taints:
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))
                      message: two taints share a key and an effect
                    - rule: self.all(t, !t.key.startsWith('poolwright.dev/'))
                      message: taints under poolwright.dev/ belong to the operator
                  description: Taints on every node.
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    required:
                      - key
                      - effect
                    properties:
                      key:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: The taint key.
                      value:
                        description: The taint value.
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        description: What it does to pods that do not tolerate it.
                startupTaints:
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.key == b.key && a.effect == b.effect))
                      message: two taints share a key and an effect
                    - rule: self.all(t, !t.key.startsWith('poolwright.dev/'))
                      message: taints under poolwright.dev/ belong to the operator
                  description: Taints that a daemon lifts once the node is usable. Planning ignores them, and the node opens only when they are gone.
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    required:
                      - key
                      - effect
                    properties:
                      key:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: The taint key.
                      value:
                        description: The taint value.
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        description: What it does to pods that do not tolerate it.
                annotations:
                  description: Annotations on every node, changed in place.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 16384
                requirements:
                  description: Which machines may run; on-demand and amd64 unless one says otherwise. A node that no longer meets them is replaced.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    required:
                      - key
                      - operator
                    x-kubernetes-validations:
                      - rule: "!(self.operator in ['In', 'NotIn']) || (has(self.values) && self.values.size() > 0)"
                        message: In and NotIn need at least one value
                      - rule: "!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || self.values.size() == 0"
                        message: Exists and DoesNotExist take no values
                      - rule: "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || (has(self.values) && self.values.size() == 1 && self.values[0].matches('^-?[0-9]+$'))"
                        message: Gt, Lt, Gte and Lte take exactly one whole number
                    properties:
                      key:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        description: A node label.
                      operator:
                        type: string
                        enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          - Gt
                          - Lt
                          - Gte
                          - Lte
                        description: How the label is compared.
                      values:
                        description: What it is compared with.
                        maxItems: 2000
                        type: array
                        items:
                          type: string
                          maxLength: 63
                      minValues:
                        description: The fewest values of this label that each launch must be able to choose among.
                        type: integer
                        minimum: 1
                        maximum: 50
                weight:
                  description: A higher weight is tried first; among equals the cheapest wins.
                  type: integer
                  minimum: 0
                  maximum: 10000
                limits:
                  description: "The most that the pool may run: by resource, in `nodes`, and in `hourlyCost`."
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    minimum: 0
                minNodes:
                  description: The fewest nodes to keep.
                  type: integer
                  minimum: 0
                  maximum: 10000
                headroom:
                  description: Spare room to keep, with no placeholder pods.
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    required:
                      - requests
                    properties:
                      count:
                        description: How many such pods to keep room for.
                        type: integer
                        minimum: 0
                        maximum: 1000
                      requests:
                        type: object
                        description: The size of each.
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                schedules:
                  description: What changes by the clock.
                  maxItems: 20
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - schedule
                      - duration
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        description: What status and plans call it.
                      schedule:
                        type: string
                        maxLength: 200
                        description: When it starts, as cron.
                      duration:
                        type: string
                        maxLength: 80
                        pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                        description: How long it lasts from each start.
                      timeZone:
                        description: The time zone of `schedule`.
                        type: string
                        maxLength: 64
                      minNodes:
                        description: Takes the place of the pool's.
                        type: integer
                        minimum: 0
                        maximum: 10000
                      headroom:
                        description: Takes the place of the pool's.
                        maxItems: 20
                        type: array
                        items:
                          type: object
                          required:
                            - requests
                          properties:
                            count:
                              description: How many such pods to keep room for.
                              type: integer
                              minimum: 0
                              maximum: 1000
                            requests:
                              type: object
                              description: The size of each.
                              additionalProperties:
                                x-kubernetes-int-or-string: true
                                pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                                minimum: 0
                      limits:
                        description: Each takes the place of the pool's limit on that resource.
                        type: object
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                      sleep:
                        description: Whether to drain every node of the pool, and launch none.
                        type: boolean
                capacity:
                  description: How far the pool may rely on spot.
                  type: object
                  properties:
                    onDemandBase:
                      description: How many of the first nodes are not spot. None, if absent.
                      type: integer
                      minimum: 0
                      maximum: 10000
                    spotPercent:
                      description: The largest share of the other nodes that is spot. All, if absent.
                      type: integer
                      minimum: 0
                      maximum: 100
                    maxPerOffering:
                      description: The largest share of the pool on one spot type in one zone, rounded up to a node.
                      type: string
                      pattern: ^(100|[1-9][0-9]?)%$
                expireAfter:
                  description: The age at which a node is replaced, under the budgets.
                  type: string
                  maxLength: 80
                  pattern: ^Never$|^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                startup:
                  description: When a new node opens to pods.
                  type: object
                  properties:
                    timeout:
                      description: How long a node may take to open before it is given up.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    waitFor:
                      description: DaemonSets, as namespace/name, whose pods must be Ready first, besides the system-node-critical ones.
                      maxItems: 50
                      type: array
                      items:
                        type: string
                        maxLength: 317
                        pattern: ^[a-z0-9][-a-z0-9]*\/[a-z0-9][-a-z0-9.]*$
                consolidation:
                  description: When nodes go to save money.
                  type: object
                  properties:
                    policy:
                      description: Which nodes may go to save money.
                      type: string
                      enum:
                        - WhenEmptyOrUnderutilized
                        - WhenEmpty
                        - Never
                    after:
                      description: How long ago a node must have opened, and last gained or lost a pod.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    minNodeAge:
                      description: How old a node must be before its pods are moved to save money. Three times `after`, if absent.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                availability:
                  description: How far replicas are kept apart.
                  type: object
                  properties:
                    maxPremium:
                      description: The most, as a share of the pool's cost, to pay so that no workload has over half of its replicas on one node, or all in one zone.
                      type: string
                      pattern: ^(100|[0-9]{1,2}(\.[0-9]{1,2})?)%$
                rollout:
                  description: How outdated nodes are replaced.
                  type: object
                  properties:
                    settle:
                      description: How long a new hash must stand before a roll starts, as a commit is not applied atomically.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    canary:
                      description: How many nodes must prove a new revision before the rest follow. 0 skips the proof.
                      type: integer
                      minimum: 0
                      maximum: 1000
                    soak:
                      description: How long each canary must hold Ready pods.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    maxSurge:
                      description: "How many replacements may run beyond `limits`: a count, or a percentage of the opened nodes, rounded up."
                      x-kubernetes-int-or-string: true
                      pattern: ^([0-9]{1,6}|(100|[0-9]{1,2})%)$
                      minimum: 0
                    byZone:
                      description: Whether to finish one zone before starting the next.
                      type: boolean
                    followImage:
                      description: Whether a newer image behind the same text, such as `latest`, starts a roll. On Cluster API it always does.
                      type: boolean
                    progressDeadline:
                      description: How long a roll that is free to run may make no progress before the pool is Stalled.
                      type: string
                      maxLength: 80
                      pattern: ^Never$|^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    paused:
                      description: Whether to start no further replacement of outdated nodes.
                      type: boolean
                    after:
                      description: Pools that must have proved the same template before this one takes it.
                      maxItems: 20
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    analysis:
                      description: Prometheus queries that must pass before a revision is proved. They need `run --prometheus-url`.
                      maxItems: 10
                      type: array
                      items:
                        type: object
                        required:
                          - name
                          - query
                        x-kubernetes-validations:
                          - rule: has(self.min) || has(self.max)
                            message: give min, max or both
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            description: What status and verdicts call it.
                          query:
                            type: string
                            minLength: 1
                            maxLength: 4096
                            description: PromQL. `$nodes` stands for a regular expression that matches the names of the trial's nodes.
                          min:
                            description: The lowest value that passes.
                            type: number
                          max:
                            description: The highest value that passes.
                            type: number
                disruption:
                  description: How many nodes may go at once, and when.
                  type: object
                  properties:
                    budgets:
                      description: Caps on nodes disrupted at once. The strictest active one wins; a reason that none covers gets 10%.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.schedule) == has(self.duration)
                            message: schedule and duration go together
                        properties:
                          nodes:
                            description: "How many nodes may be disrupted at once: a count, or a percentage of the opened nodes, rounded up."
                            x-kubernetes-int-or-string: true
                            pattern: ^([0-9]{1,6}|(100|[0-9]{1,2})%)$
                            minimum: 0
                          reasons:
                            description: The reasons that it limits. All, if absent.
                            minItems: 1
                            maxItems: 6
                            type: array
                            items:
                              type: string
                              enum:
                                - Drifted
                                - Expired
                                - Empty
                                - Underutilized
                                - Unhealthy
                                - PoolRemoved
                          schedule:
                            description: When it starts to apply, as cron. Always, if absent.
                            type: string
                            maxLength: 200
                          duration:
                            description: How long it applies from each start.
                            type: string
                            maxLength: 80
                            pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                          timeZone:
                            description: The time zone of `schedule`.
                            type: string
                            maxLength: 64
                    windows:
                      description: If any window names a reason, nodes go for that reason only while one is open.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        required:
                          - schedule
                          - duration
                        properties:
                          schedule:
                            type: string
                            maxLength: 200
                            description: When it opens, as cron.
                          duration:
                            type: string
                            maxLength: 80
                            pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                            description: How long it stays open.
                          timeZone:
                            description: The time zone of `schedule`.
                            type: string
                            maxLength: 64
                          reasons:
                            description: The reasons that wait for it. All but `Unhealthy`, if absent.
                            minItems: 1
                            maxItems: 6
                            type: array
                            items:
                              type: string
                              enum:
                                - Drifted
                                - Expired
                                - Empty
                                - Underutilized
                                - Unhealthy
                                - PoolRemoved
                    jobs:
                      description: Whether a node that has to go waits for its pods that run to completion, or evicts them.
                      type: string
                      enum:
                        - Wait
                        - Evict
                    drainTimeout:
                      description: How long a drain honours PodDisruptionBudgets and do-not-disrupt, and waits for Jobs. After it, the pods that remain are deleted.
                      type: string
                      maxLength: 80
                      pattern: ^Never$|^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    unhealthyAfter:
                      description: How long a node may be not Ready before it is replaced.
                      type: string
                      maxLength: 80
                      pattern: ^Never$|^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    unhealthyConditions:
                      description: Other conditions for which a node is replaced. If absent, those of EKS's node monitoring agent and node-problem-detector, unless `unhealthyAfter` is `Never`.
                      maxItems: 50
                      type: array
                      items:
                        type: object
                        required:
                          - type
                          - status
                        properties:
                          type:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The type of a condition of the Node, other than `Ready`.
                            x-kubernetes-validations:
                              - rule: self != 'Ready'
                                message: Ready has a setting of its own; use unhealthyAfter
                          status:
                            type: string
                            enum:
                              - "True"
                              - "False"
                              - Unknown
                            description: The status that is unhealthy. Put it in quotes.
                          after:
                            description: How long it may last before the node is replaced.
                            type: string
                            maxLength: 80
                            pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                deletionPolicy:
                  description: Whether deleting the pool drains its nodes or leaves them running, unmanaged.
                  type: string
                  enum:
                    - Drain
                    - Orphan
                replaces:
                  description: Nodes that poolwright does not own, whose pods move to this pool as in a roll. They are cordoned and drained, and their machines are left to their owner.
                  type: object
                  required:
                    - matchLabels
                  properties:
                    matchLabels:
                      type: object
                      minProperties: 1
                      description: The labels that a node must all have.
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
            status:
              description: What the controller last observed.
              type: object
              properties:
                templateHash:
                  description: The hash of the committed spec.
                  type: string
                observedTemplateGeneration:
                  description: The generation of the template that this status reflects.
                  type: integer
                revision:
                  description: The revision that the pool is rolling to, or is at.
                  type: string
                servingRevision:
                  description: The revision that scale-up uses.
                  type: string
                lastGoodRevision:
                  description: The revision that an undo would return to. Absent while there is nothing to undo.
                  type: string
                undoneTo:
                  description: The revision that an undo holds it at, against its spec.
                  type: string
                phase:
                  description: Current, Settling, Canary, Rolling, Waiting, Paused, Halted or Removing.
                  type: string
                nodes:
                  description: Machines, booting and draining ones included.
                  type: integer
                updatedNodes:
                  description: Opened nodes that are current.
                  type: integer
                desiredNodes:
                  description: Nodes that the pool has, leaving out replacements whose predecessors still run.
                  type: integer
                hourlyCost:
                  description: The price of the machines, for an hour.
                  type: number
                disruptionsAllowed:
                  description: How many more nodes may be disrupted now, by reason.
                  type: object
                  additionalProperties:
                    type: integer
                proved:
                  description: The architectures on which nodes of `revision` have held healthy pods for the soak.
                  type: array
                  items:
                    type: string
                trials:
                  description: "For each architecture that is not proved yet: its nodes, their workloads, and what went wrong."
                  type: array
                  items:
                    type: object
                    required:
                      - architecture
                      - since
                      - nodes
                      - workloads
                      - seen
                      - message
                    properties:
                      architecture:
                        type: string
                      since:
                        type: string
                      nodes:
                        type: array
                        items:
                          type: string
                      workloads:
                        type: array
                        items:
                          type: string
                      seen:
                        type: array
                        items:
                          type: string
                      message:
                        type: string
                replaceBefore:
                  description: The `rollout restart` that this status reflects.
                  type: string
                overrides:
                  description: Pauses, undos and freezes that are in force.
                  type: array
                  items:
                    type: string
                blocked:
                  description: The first ten nodes that are due to go and cannot.
                  type: array
                  items:
                    type: object
                    required:
                      - node
                      - reason
                      - message
                    properties:
                      node:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
                holds:
                  description: The first ten backoffs that hold up or steer its launches and drains, each with its end.
                  type: array
                  items:
                    type: object
                    required:
                      - reason
                      - message
                      - until
                    properties:
                      reason:
                        type: string
                      message:
                        type: string
                      until:
                        type: string
                observedGeneration:
                  type: integer
                  format: int64
                  description: The generation last reconciled.
                conditions:
                  type: array
                  description: Ready, Reconciling and Stalled follow kstatus.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        description: The aspect that this condition reports.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        maxLength: 1024
                        description: The cause, as one CamelCase word.
                      message:
                        type: string
                        maxLength: 32768
                        description: The cause, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: The generation that this condition describes.
                        type: integer
              default:
                observedGeneration: -1
