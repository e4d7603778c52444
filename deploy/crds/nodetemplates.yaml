# Generated from crds/ by `npm run generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodetemplates.poolwright.dev
spec:
  group: poolwright.dev
  scope: Cluster
  names:
    kind: NodeTemplate
    listKind: NodeTemplateList
    plural: nodetemplates
    singular: nodetemplate
    shortNames:
      - pwt
    categories:
      - poolwright
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Pools
          type: string
          jsonPath: .status.pools
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: What a machine is made of. Changing a hashed field rolls every pool that uses it.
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
              properties:
                image:
                  description: What a machine boots.
                  type: object
                  properties:
                    family:
                      description: The operating system.
                      type: string
                      enum:
                        - al2023
                        - bottlerocket
                        - custom
                    version:
                      description: A release, or `latest`. A revision keeps the images that it first resolved to; see `rollout.followImage`.
                      type: string
                      pattern: ^[A-Za-z0-9][-A-Za-z0-9._]{0,62}$
                    kubernetesVersion:
                      description: The minor version of the kubelet, so that an upgrade of the nodes is a commit. The cluster's, if absent.
                      type: string
                      pattern: ^1\.[1-9][0-9]{0,2}$
                    minAge:
                      description: How long ago the operator must have first seen a newer image, before a pool takes it.
                      type: string
                      maxLength: 80
                      pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    ids:
                      description: Exact images, in place of `version`. An architecture without one is not launched.
                      type: object
                      properties:
                        amd64:
                          description: The image for amd64 machines.
                          type: string
                          minLength: 1
                          maxLength: 255
                        arm64:
                          description: The image for arm64 machines.
                          type: string
                          minLength: 1
                          maxLength: 255
                        amd64-nvidia:
                          description: On AWS, takes the place of `amd64` on machines with an NVIDIA GPU.
                          type: string
                          minLength: 1
                          maxLength: 255
                        arm64-nvidia:
                          description: The same, for `arm64`.
                          type: string
                          minLength: 1
                          maxLength: 255
                disks:
                  description: The disks, in order.
                  x-kubernetes-validations:
                    - rule: self.filter(d, has(d.ephemeral) && d.ephemeral).size() <= 1
                      message: "only one disk can have ephemeral: true"
                    - rule: "self.all(a, self.exists_one(b, (has(a.device) ? a.device : '/dev/xvda') == (has(b.device) ? b.device : '/dev/xvda')))"
                      message: two disks share a device
                  minItems: 1
                  maxItems: 24
                  type: array
                  items:
                    type: object
                    properties:
                      device:
                        description: The device name.
                        type: string
                        minLength: 1
                        maxLength: 64
                      size:
                        description: The size.
                        x-kubernetes-int-or-string: true
                        pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        minimum: 0
                      type:
                        description: The volume type.
                        type: string
                        enum:
                          - gp3
                          - gp2
                          - io1
                          - io2
                          - st1
                          - sc1
                          - standard
                      iops:
                        description: Provisioned operations a second.
                        type: integer
                        minimum: 1
                      throughput:
                        description: Provisioned MiB a second.
                        type: integer
                        minimum: 1
                      encrypted:
                        description: Whether the disk is encrypted.
                        type: boolean
                      kmsKeyID:
                        description: The key to encrypt with.
                        type: string
                        minLength: 1
                        maxLength: 2048
                      ephemeral:
                        description: Whether this disk, and not the first, backs `ephemeral-storage`.
                        type: boolean
                kubelet:
                  description: Settings of the kubelet.
                  type: object
                  properties:
                    maxPods:
                      description: Pod slots on each node, in place of the instance type's.
                      type: integer
                      minimum: 1
                      maximum: 10000
                    clusterDNS:
                      description: DNS server addresses for pods.
                      maxItems: 3
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 45
                    kubeReserved:
                      description: Room for Kubernetes' own daemons, in place of the catalog's figures.
                      type: object
                      properties:
                        cpu:
                          description: CPU held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        memory:
                          description: Memory held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        ephemeral-storage:
                          description: Disk held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        pid:
                          description: Process ids held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                    systemReserved:
                      description: Room for the operating system.
                      type: object
                      properties:
                        cpu:
                          description: CPU held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        memory:
                          description: Memory held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        ephemeral-storage:
                          description: Disk held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                        pid:
                          description: Process ids held back from pods.
                          x-kubernetes-int-or-string: true
                          pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          minimum: 0
                    evictionHard:
                      description: Eviction thresholds by signal. `memory.available` (100Mi) and `nodefs.available` (10%) lower what pods can use.
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        pattern: ^(100|[0-9]{1,2}(\.[0-9]{1,4})?)%$|^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        minimum: 0
                userData:
                  description: Boot data. For al2023, a script, a NodeConfig or MIME; for bottlerocket, TOML. For the local cloud, YAML with `bootSeconds`, `attachLimit` and `fault`.
                  type: string
                  maxLength: 65536
                aws:
                  description: Required on AWS. The local cloud only records it on each LocalMachine.
                  type: object
                  required:
                    - instanceProfile
                    - subnets
                    - securityGroups
                  properties:
                    instanceProfile:
                      type: string
                      minLength: 1
                      maxLength: 128
                      description: The name of the nodes' IAM instance profile.
                    subnets:
                      minItems: 1
                      maxItems: 30
                      type: array
                      description: Where machines go. Only their zones are used.
                      items:
                        type: object
                        properties:
                          id:
                            description: Selects the one with this id.
                            type: string
                            minLength: 1
                            maxLength: 64
                          tags:
                            description: Selects those with all of these tags. The value `*` stands for any.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 256
                    securityGroups:
                      minItems: 1
                      maxItems: 30
                      type: array
                      description: A machine joins every group that is selected.
                      items:
                        type: object
                        properties:
                          id:
                            description: Selects the one with this id.
                            type: string
                            minLength: 1
                            maxLength: 64
                          tags:
                            description: Selects those with all of these tags. The value `*` stands for any.
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 256
                    metadataOptions:
                      description: The instance metadata service.
                      type: object
                      properties:
                        httpTokens:
                          description: "`required` is IMDSv2 only."
                          type: string
                          enum:
                            - required
                            - optional
                        httpPutResponseHopLimit:
                          description: With 1, only pods on the host's network reach the node's credentials.
                          type: integer
                          minimum: 1
                          maximum: 64
                        httpProtocolIPv6:
                          description: The IPv6 endpoint.
                          type: string
                          enum:
                            - enabled
                            - disabled
                    instanceStore:
                      description: With `RAID0`, local NVMe disks back `ephemeral-storage` on the types that have them.
                      type: string
                      enum:
                        - Unused
                        - RAID0
                tags:
                  description: Cloud tags. Running machines are changed in place.
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 256
                planning:
                  description: Facts about the nodes that the catalog lacks.
                  type: object
                  properties:
                    volumeLimits:
                      description: The most volumes that a node attaches, by CSI driver.
                      type: object
                      additionalProperties:
                        type: integer
                        minimum: 0
                    resources:
                      description: Further resources that every node will report, such as huge pages.
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        minimum: 0
                    labels:
                      description: Labels that every node gains after it boots, so that pods can select them while the pool has no node. poolwright does not set them.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    hourlyOverhead:
                      description: What each node costs for an hour besides its machine and its disks, as for a licence. It favours fewer, larger nodes.
                      type: number
                      minimum: 0
                      maximum: 10000
            status:
              description: What the controller last observed.
              type: object
              properties:
                pools:
                  description: The pools that use this template.
                  type: array
                  items:
                    type: string
                images:
                  description: What the image resolves to today, by architecture and GPU variant.
                  type: object
                  additionalProperties:
                    type: string
                imageHistory:
                  description: What it has resolved to lately, oldest first, and since when. `image.minAge` counts from that.
                  type: array
                  items:
                    type: object
                    required:
                      - source
                      - images
                      - since
                    properties:
                      source:
                        type: string
                      images:
                        type: object
                        additionalProperties:
                          type: string
                      since:
                        type: string
                subnets:
                  description: The subnets that are selected today.
                  type: array
                  items:
                    type: string
                securityGroups:
                  description: The security groups that are selected today.
                  type: array
                  items:
                    type: string
                zones:
                  description: The zones of those subnets. Pools launch in no other.
                  type: array
                  items:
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
