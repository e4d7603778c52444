# Generated from crds/ by `npm run generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitsources.poolwright.dev
spec:
  group: poolwright.dev
  scope: Cluster
  names:
    kind: GitSource
    listKind: GitSourceList
    plural: gitsources
    singular: gitsource
    shortNames:
      - pwg
    categories:
      - poolwright
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Commit
          type: string
          jsonPath: .status.lastAppliedCommit
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A Git repository whose templates and pools are applied to the cluster.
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
                - url
              properties:
                url:
                  type: string
                  minLength: 1
                  maxLength: 2048
                  description: "The repository: https://host/repo, ssh://user@host/repo or user@host:repo."
                ref:
                  description: The branch, tag or commit to apply.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.branch), has(self.tag), has(self.commit)].filter(x, x).size() <= 1"
                      message: give only one of branch, tag and commit
                  properties:
                    branch:
                      description: A branch to follow. It is main unless a tag or a commit is given.
                      type: string
                      maxLength: 255
                      pattern: ^[^-\s~^:?*[\\][^\s~^:?*[\\]*$
                    tag:
                      description: A tag to follow.
                      type: string
                      maxLength: 255
                      pattern: ^[^-\s~^:?*[\\][^\s~^:?*[\\]*$
                    commit:
                      description: A commit to stay at.
                      type: string
                      maxLength: 64
                      pattern: ^[0-9a-f]{40}([0-9a-f]{24})?$
                path:
                  description: The folder or file that holds the manifests, from the root of the repository.
                  type: string
                  maxLength: 1024
                kustomize:
                  description: Give {} to render the path as an overlay, from the files of the commit alone.
                  type: object
                timeout:
                  description: "How long each fetch and each render may take: 1m unless set, and from 1s to 1h."
                  type: string
                  maxLength: 80
                  pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                interval:
                  description: How often to ask for a new commit. Less than 1s counts as 1s.
                  type: string
                  maxLength: 80
                  pattern: ^(0|([0-9]{1,9}(\.[0-9]{1,3})?(ms|s|m|h|d)){1,5})$
                secretRef:
                  description: Credentials and certificates for the URL, under Flux's keys.
                  type: object
                  required:
                    - name
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: The name of a Secret in the operator's namespace.
                verify:
                  description: Apply only commits that one of these keys has signed.
                  type: object
                  required:
                    - secretRef
                  properties:
                    secretRef:
                      type: object
                      required:
                        - name
                      description: Public keys, under names that end in .asc (PGP) or .sshpub (SSH).
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          description: The name of a Secret in the operator's namespace.
                webhook:
                  description: Lets GitHub, GitLab, Gitea or Bitbucket ask for a sync at /hook/NAME.
                  type: object
                  required:
                    - secretRef
                  properties:
                    secretRef:
                      type: object
                      required:
                        - name
                      description: The shared secret, under the key token.
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          description: The name of a Secret in the operator's namespace.
                patches:
                  description: This cluster's changes to the commit's templates and pools, applied in order.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    required:
                      - target
                      - patch
                    properties:
                      target:
                        type: object
                        required:
                          - kind
                        description: Which objects of the commit to patch.
                        properties:
                          kind:
                            type: string
                            enum:
                              - NodePool
                              - NodeTemplate
                              - ClusterPolicy
                            description: The kind to patch.
                          name:
                            description: The object to patch. Without it, all of that kind are.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      patch:
                        maxItems: 100
                        type: array
                        description: JSON Patch operations (RFC 6902), applied in order.
                        items:
                          type: object
                          required:
                            - op
                            - path
                          properties:
                            op:
                              type: string
                              enum:
                                - add
                                - remove
                                - replace
                                - move
                                - copy
                                - test
                              description: What to do.
                            path:
                              type: string
                              maxLength: 1024
                              pattern: ^\/(spec|metadata\/labels|metadata\/annotations)(\/([^~/]|~[01])*)*$
                              description: The field, as a JSON Pointer such as /spec/limits/cpu.
                            from:
                              description: The field to move or copy.
                              type: string
                              maxLength: 1024
                              pattern: ^\/(spec|metadata\/labels|metadata\/annotations)(\/([^~/]|~[01])*)*$
                            value:
                              description: The value to add, to replace with or to test for.
                              x-kubernetes-preserve-unknown-fields: true
                prune:
                  description: Whether to delete the templates and pools that leave Git.
                  type: boolean
                allowEmpty:
                  description: Whether a commit with no template and no pool is accepted, which prunes all of them.
                  type: boolean
                suspend:
                  description: Whether to stop fetching, applying and undoing hand edits.
                  type: boolean
            status:
              description: What the controller last observed.
              type: object
              properties:
                lastAppliedCommit:
                  description: The last commit that was applied in full.
                  type: string
                lastAppliedPath:
                  description: The path that it was read from.
                  type: string
                lastAppliedKustomize:
                  description: True if that path was rendered as an overlay.
                  type: boolean
                lastAppliedPatches:
                  description: A digest of the patches that it was applied with.
                  type: string
                lastAppliedLocation:
                  description: A digest of the URL and the path that it was read from.
                  type: string
                lastAppliedRef:
                  description: The branch, tag or commit that named it.
                  type: string
                lastAppliedSkipped:
                  description: Digests of what it held that could not be read. While those stay as they are, they stop no pruning.
                  type: array
                  items:
                    type: string
                lastAttemptedCommit:
                  description: The commit that the ref named when last asked.
                  type: string
                lastHandledSyncRequest:
                  description: The last value of the annotation poolwright.dev/sync-requested-at that led to a sync.
                  type: string
                inventory:
                  description: The objects that this source manages. No others are ever pruned.
                  type: array
                  items:
                    type: object
                    required:
                      - kind
                      - name
                    properties:
                      kind:
                        type: string
                        description: NodeTemplate, NodePool or ClusterPolicy.
                      name:
                        type: string
                        description: The name of the object.
                      file:
                        description: The file that declared it, from spec.path.
                        type: string
                      location:
                        description: A digest of the URL and the path that it was read from.
                        type: string
                      state:
                        description: "Absent while Git declares it. Removed: it is to be deleted. Moving: another source declares it, or may. Kept: it is never pruned."
                        type: string
                        enum:
                          - Removed
                          - Moving
                          - Kept
                retained:
                  description: Objects that it applied and Git now lacks, but that are not known to be removed.
                  type: array
                  items:
                    type: object
                    required:
                      - kind
                      - name
                    properties:
                      kind:
                        type: string
                        description: NodeTemplate, NodePool or ClusterPolicy.
                      name:
                        type: string
                        description: The name of the object.
                      file:
                        description: The file that declared it, from spec.path.
                        type: string
                      location:
                        description: A digest of the URL and the path that it was read from.
                        type: string
                      state:
                        description: "Absent while Git declares it. Removed: it is to be deleted. Moving: another source declares it, or may. Kept: it is never pruned."
                        type: string
                        enum:
                          - Removed
                          - Moving
                          - Kept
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
