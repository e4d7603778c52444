# Generated from crds/ by `npm run generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterpolicies.poolwright.dev
spec:
  group: poolwright.dev
  scope: Cluster
  names:
    kind: ClusterPolicy
    listKind: ClusterPolicyList
    plural: clusterpolicies
    singular: clusterpolicy
    shortNames:
      - pwcp
    categories:
      - poolwright
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Nodes
          type: integer
          jsonPath: .status.nodes
        - name: Cost/h
          type: number
          jsonPath: .status.hourlyCost
        - name: Bill/h
          type: number
          jsonPath: .status.hourlyBill
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: What the cluster really pays, and the most that it may run.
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
                limits:
                  description: "The most that all pools may run together: by resource, in `nodes`, and in `hourlyCost`."
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: ^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                    minimum: 0
                minPodPriority:
                  description: Pods of a lower priority only fill gaps. No node is launched or kept for them.
                  type: integer
                  minimum: -2147483648
                  maximum: 2147483647
                prices:
                  description: What offerings really cost. The first rule that matches an offering holds.
                  maxItems: 200
                  type: array
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.adjust) != has(self.price)
                        message: give either adjust or price
                    properties:
                      requirements:
                        description: The offerings that it holds for. All, if empty.
                        maxItems: 20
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
                      adjust:
                        description: 'What to add to the list price: a percentage such as `-28%`, or dollars such as `"+0.05"`.'
                        type: string
                        pattern: ^(-[0-9]{1,2}(\.[0-9]{1,4})?%|\+[0-9]{1,4}(\.[0-9]{1,4})?%|[-+][0-9]{1,4}(\.[0-9]{1,6})?)$
                      price:
                        description: The price for an hour, in place of the list price.
                        type: number
                        minimum: 0.000001
                        maximum: 1000000
                commitments:
                  description: Savings Plans and the like, which are filled before anything else is bought.
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.name == b.name))
                      message: two share a name
                  maxItems: 50
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - hourly
                      - discount
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        description: What status and reports call it.
                      requirements:
                        description: The on-demand offerings that it covers. All, if empty.
                        maxItems: 20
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
                      hourly:
                        type: number
                        minimum: 0.000001
                        maximum: 1000000
                        description: What is paid for each hour, used or not.
                      discount:
                        type: string
                        pattern: ^[0-9]{1,2}(\.[0-9]{1,4})?%$
                        description: How far below its price a machine counts against `hourly`.
            status:
              description: What the controller last observed.
              type: object
              properties:
                nodes:
                  description: The machines of all pools.
                  type: integer
                hourlyCost:
                  description: What they cost for an hour, at `prices`.
                  type: number
                hourlyBill:
                  description: The commitments, and what those do not cover.
                  type: number
                commitments:
                  description: How much of each is in use, from 0 to 1.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - used
                    properties:
                      name:
                        type: string
                      used:
                        type: number
                warnings:
                  description: The first ten rules that match no offering.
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
          x-kubernetes-validations:
            - rule: self.metadata.name == 'default'
              message: its name must be default
