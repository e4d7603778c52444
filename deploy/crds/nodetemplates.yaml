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
                      description: Exact images, in place of `version` and `selector`. An architecture without one is not launched.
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
                        amd64-neuron:
                          description: On AWS, takes the place of `amd64` on machines with Inferentia or Trainium.
                          type: string
                          minLength: 1
                          maxLength: 255
                    selector:
                      description: On AWS, images to search for, in place of `version`. Each architecture gets the newest that any entry selects.
                      minItems: 1
                      maxItems: 30
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            description: Selects the one with this id.
                            type: string
                            minLength: 1
                            maxLength: 64
                          name:
                            description: Selects those with this name, in which `*` stands for any text.
                            type: string
                            minLength: 1
                            maxLength: 128
                          tags:
                            type: object
                            description: Selects those with all of these tags. The value `*` stands for any.
                            additionalProperties:
                              type: string
                              maxLength: 256
                          owner:
                            description: An account id, `self`, `amazon` or `aws-marketplace`. For a name it is `self` and `amazon`, if absent.
                            type: string
                            minLength: 1
                            maxLength: 64
                          ssmParameter:
                            description: Selects the one whose id this parameter holds. It is a name or an ARN.
                            type: string
                            minLength: 1
                            maxLength: 2048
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
                      snapshotID:
                        description: The snapshot that the disk starts from.
                        type: string
                        minLength: 1
                        maxLength: 64
                      volumeInitializationRate:
                        description: MiB a second at which that snapshot is fetched, for a charge.
                        type: integer
                        minimum: 100
                        maximum: 300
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
                    podsPerCore:
                      description: Lowers the pod slots of a node to this many for each CPU. 0 sets no such bound.
                      type: integer
                      minimum: 0
                      maximum: 10000
                    evictionSoft:
                      description: Thresholds that must be passed for a grace period before pods are evicted.
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        pattern: ^(100|[0-9]{1,2}(\.[0-9]{1,4})?)%$|^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        minimum: 0
                    evictionSoftGracePeriod:
                      description: That period, for each signal of `evictionSoft`.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 80
                        pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                    evictionMaxPodGracePeriod:
                      description: The most seconds that a pod gets to shut down in a soft eviction.
                      type: integer
                      minimum: 0
                      maximum: 86400
                    imageGCHighThresholdPercent:
                      description: The use of the disk at which unused images are deleted.
                      type: integer
                      minimum: 0
                      maximum: 100
                    imageGCLowThresholdPercent:
                      description: The use of the disk at which that stops.
                      type: integer
                      minimum: 0
                      maximum: 100
                    cpuCFSQuota:
                      description: Whether CPU limits are enforced.
                      type: boolean
                    extraConfig:
                      description: Any other fields of a KubeletConfiguration, passed on as they are. Not for bottlerocket or custom.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                userData:
                  description: Boot data. For al2023, a script, a NodeConfig or MIME; for bottlerocket, TOML. For the local cloud, YAML with `bootSeconds`, `attachLimit` and `fault`.
                  type: string
                  maxLength: 65536
                aws:
                  description: Required on AWS. The local cloud only records it on each LocalMachine.
                  type: object
                  required:
                    - subnets
                    - securityGroups
                  x-kubernetes-validations:
                    - rule: has(self.role) != has(self.instanceProfile)
                      message: give either role or instanceProfile
                  properties:
                    instanceProfile:
                      description: The name of the nodes' IAM instance profile. Give this or `role`.
                      type: string
                      minLength: 1
                      maxLength: 128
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
                            type: object
                            description: Selects those with all of these tags. The value `*` stands for any.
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
                            type: object
                            description: Selects those with all of these tags. The value `*` stands for any.
                            additionalProperties:
                              type: string
                              maxLength: 256
                          name:
                            description: Selects the one with this group name.
                            type: string
                            minLength: 1
                            maxLength: 255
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
                    role:
                      description: The name of the nodes' IAM role. The operator keeps an instance profile for it.
                      type: string
                      pattern: ^[^/\s]{1,64}$
                    cni:
                      description: How the VPC CNI is set up, which decides how many pods a node takes.
                      type: object
                      properties:
                        prefixDelegation:
                          description: The CNI has `ENABLE_PREFIX_DELEGATION`. Nodes get up to 110 or 250 pods, and are Nitro.
                          type: boolean
                        reservedENIs:
                          description: "Interfaces that give pods no address: one for custom networking, and one for a trunk."
                          type: integer
                          minimum: 0
                          maximum: 16
                    networkInterfaces:
                      description: The interfaces that a machine starts with. One, if absent, or EFAs where a pod asks for them.
                      maxItems: 150
                      type: array
                      items:
                        type: object
                        required:
                          - networkCardIndex
                          - deviceIndex
                          - interfaceType
                        properties:
                          networkCardIndex:
                            type: integer
                            minimum: 0
                            maximum: 63
                            description: The network card.
                          deviceIndex:
                            type: integer
                            minimum: 0
                            maximum: 63
                            description: Its place on that card.
                          interfaceType:
                            type: string
                            enum:
                              - interface
                              - efa-only
                            description: An `efa-only` one has no address.
                    ipPrefixCount:
                      description: Address prefixes to assign at launch, so that the first pods need not wait for them.
                      type: integer
                      minimum: 0
                      maximum: 64
                    associatePublicIPAddress:
                      description: Whether a machine gets a public address. The subnet decides, if absent.
                      type: boolean
                    connectionTracking:
                      description: The timeouts of security groups. Only Nitro types are launched.
                      type: object
                      properties:
                        tcpEstablishedTimeout:
                          description: Seconds until an idle TCP connection is forgotten.
                          type: integer
                          minimum: 60
                          maximum: 432000
                        udpStreamTimeout:
                          description: Seconds until an idle UDP stream is forgotten.
                          type: integer
                          minimum: 60
                          maximum: 180
                        udpTimeout:
                          description: Seconds until a single UDP exchange is forgotten.
                          type: integer
                          minimum: 30
                          maximum: 60
                    detailedMonitoring:
                      description: Whether CloudWatch gets metrics each minute, for a charge.
                      type: boolean
                    nestedVirtualization:
                      description: Whether pods can run virtual machines. Only types that offer it are launched.
                      type: boolean
                    tenancy:
                      description: With `dedicated`, no other account shares a machine's host.
                      type: string
                      enum:
                        - default
                        - dedicated
                    placementGroup:
                      description: The placement group that machines join.
                      x-kubernetes-validations:
                        - rule: has(self.name) != has(self.id)
                          message: give either a name or an id
                      type: object
                      properties:
                        name:
                          description: Selects the one with this name.
                          type: string
                          minLength: 1
                          maxLength: 255
                        id:
                          description: Selects the one with this id.
                          type: string
                          minLength: 1
                          maxLength: 64
                        partition:
                          description: In a partition group, the one to launch in.
                          type: integer
                          minimum: 1
                          maximum: 7
                    capacityReservations:
                      description: Reservations and capacity blocks to fill first, in pools that allow the capacity type `reserved`.
                      maxItems: 30
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            description: Selects the one with this id.
                            type: string
                            minLength: 1
                            maxLength: 64
                          tags:
                            type: object
                            description: Selects those with all of these tags. The value `*` stands for any.
                            additionalProperties:
                              type: string
                              maxLength: 256
                          ownerID:
                            description: Selects only those of this account.
                            type: string
                            pattern: ^[0-9]{12}$
                          instanceMatchCriteria:
                            description: Selects only those that take any matching instance, or only those that do not.
                            type: string
                            enum:
                              - open
                              - targeted
                clusterApi:
                  description: Required on Cluster API, where it takes the place of every other field but `planning`.
                  type: object
                  required:
                    - machineDeployments
                  properties:
                    machineDeployments:
                      type: object
                      required:
                        - matchLabels
                      description: The MachineDeployments that serve as instance types.
                      properties:
                        matchLabels:
                          type: object
                          description: The labels that each must have. With none, all of the Cluster's that have no replicas.
                          additionalProperties:
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                provider:
                  description: The settings of a provider of your own, which checks them. Plans and snapshots show them.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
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
                    devices:
                      description: The devices that DRA drivers will publish. They take the place of the catalog's, driver by driver.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        required:
                          - driver
                          - count
                        properties:
                          driver:
                            type: string
                            minLength: 1
                            maxLength: 63
                            description: The DRA driver, such as gpu.nvidia.com.
                          count:
                            type: integer
                            minimum: 1
                            maximum: 1024
                            description: How many such devices a node has.
                          attributes:
                            description: As in a ResourceSlice.
                            type: object
                            additionalProperties:
                              type: object
                              properties:
                                string:
                                  description: A text.
                                  type: string
                                  maxLength: 64
                                int:
                                  description: A whole number.
                                  type: integer
                                bool:
                                  description: True or false.
                                  type: boolean
                                version:
                                  description: A semantic version.
                                  type: string
                                  maxLength: 64
                                  pattern: ^\d+\.\d+\.\d+([-+].+)?$
                          capacity:
                            description: As in a ResourceSlice.
                            type: object
                            additionalProperties:
                              type: object
                              required:
                                - value
                              properties:
                                value:
                                  x-kubernetes-int-or-string: true
                                  pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                                  minimum: 0
                                  description: How much each device has.
                          requirements:
                            description: The instance types that have them, by their labels. All, if absent.
                            maxItems: 16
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
                  description: What the image resolves to today, by architecture and GPU variant, or by instance type.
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
                shiftedZones:
                  description: Zones that a zonal shift has moved traffic away from. Nothing is launched or disrupted there.
                  type: array
                  items:
                    type: string
                exclusions:
                  description: What the template cannot launch, and why.
                  type: array
                  items:
                    type: object
                    required:
                      - requirements
                      - message
                    properties:
                      requirements:
                        type: array
                        description: It covers the nodes whose labels would meet all of these.
                        items:
                          type: object
                          required:
                            - key
                            - operator
                            - values
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              type: array
                              items:
                                type: string
                      message:
                        type: string
                        description: Why.
                reservations:
                  description: The capacity reservations that are selected today, and can be used.
                  type: array
                  items:
                    type: object
                    required:
                      - id
                      - instanceType
                      - zone
                      - available
                      - inUse
                    properties:
                      id:
                        type: string
                        description: The cloud's id.
                      instanceType:
                        type: string
                        description: The instance type that it holds.
                      zone:
                        type: string
                        description: The zone.
                      available:
                        type: integer
                        description: How many more machines it takes.
                      inUse:
                        type: integer
                        description: How many of this cluster's machines were launched into it, and still run.
                warnings:
                  description: What may not work, such as a feature that is off for want of a permission.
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
