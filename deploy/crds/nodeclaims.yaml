# Generated from crds/ by `npm run generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeclaims.poolwright.dev
spec:
  group: poolwright.dev
  scope: Cluster
  names:
    kind: NodeClaim
    listKind: NodeClaimList
    plural: nodeclaims
    singular: nodeclaim
    shortNames:
      - pwc
    categories:
      - poolwright
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Pool
          type: string
          jsonPath: .spec.pool
        - name: Type
          type: string
          jsonPath: .status.instanceType
        - name: Zone
          type: string
          jsonPath: .status.zone
        - name: Capacity
          type: string
          jsonPath: .status.capacityType
        - name: Node
          type: string
          jsonPath: .status.nodeName
        - name: State
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Hash
          type: string
          jsonPath: .spec.templateHash
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One machine. The operator alone writes it; deleting it has the node replaced and drained, and ends the machine.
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
                - pool
                - templateHash
                - offerings
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a NodeClaim's spec never changes
              properties:
                pool:
                  type: string
                  description: The NodePool.
                templateHash:
                  type: string
                  description: The hash of what the machine is built from.
                revision:
                  description: The revision that it is built from.
                  type: string
                reason:
                  description: Why it was launched.
                  type: string
                offerings:
                  maxItems: 100
                  type: array
                  description: What to launch, best first. Each holds the planned pods.
                  items:
                    type: object
                    required:
                      - instanceType
                      - zone
                      - capacityType
                      - price
                    properties:
                      instanceType:
                        type: string
                        description: The instance type.
                      zone:
                        type: string
                        description: The zone.
                      capacityType:
                        type: string
                        description: on-demand, spot or reserved.
                      price:
                        type: number
                        description: The price for an hour.
                requests:
                  description: What the planned pods request in all.
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    minimum: 0
                pods:
                  description: The planned pods, as namespace/name.
                  type: array
                  items:
                    type: string
                drivers:
                  description: The CSI drivers that the planned pods use.
                  type: array
                  items:
                    type: string
                replaces:
                  description: The nodes that are drained once this one is open.
                  type: array
                  items:
                    type: string
            status:
              description: What the controller last observed.
              type: object
              properties:
                providerID:
                  description: The cloud's id of the machine.
                  type: string
                provisioning:
                  description: What the cloud says of a machine that has no id yet.
                  type: string
                nodeName:
                  description: The Node, once it has registered.
                  type: string
                instanceType:
                  description: The instance type that was launched.
                  type: string
                zone:
                  description: The zone that it was launched in.
                  type: string
                capacityType:
                  description: How it was bought.
                  type: string
                reservation:
                  description: The capacity reservation that it runs in.
                  type: string
                price:
                  description: Its price for an hour, at launch.
                  type: number
                attempt:
                  description: How many launch requests have been answered without a machine.
                  type: integer
                soldOut:
                  description: Offerings that had no capacity, as type/zone/capacity type.
                  type: array
                  items:
                    type: string
                exclusions:
                  description: What else the launch showed cannot be had, such as all that a used-up quota covers.
                  type: array
                  items:
                    type: object
                    required:
                      - requirements
                      - message
                      - until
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
                      until:
                        type: string
                        description: When it may be tried again.
                failure:
                  description: Why the claim will never have a usable node.
                  type: object
                  required:
                    - reason
                    - message
                  properties:
                    reason:
                      type: string
                    message:
                      type: string
                interrupted:
                  description: Whether the cloud has given notice that it takes the machine back.
                  type: boolean
                tagsHash:
                  description: Identifies the tags that the machine was last given.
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
