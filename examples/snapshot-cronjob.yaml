# Every hour, replaces the branch snapshots/production of the pools repository with a new snapshot.
# Set CLUSTER, REPOSITORY and the first image, and give it a deploy key that may push, but not to the pools' branch:
#   kubectl -n poolwright create secret generic snapshot-key --from-file=identity --from-file=known_hosts
apiVersion: batch/v1
kind: CronJob
metadata: { name: snapshot, namespace: poolwright }
spec:
  schedule: '7 * * * *'
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      activeDeadlineSeconds: 900
      template:
        spec:
          serviceAccountName: snapshot
          restartPolicy: Never
          initContainers:
            - name: export
              image: poolwright:0.1.0 # An image with poolwright on its PATH.
              command: [poolwright, snapshot, --cluster-name, $(CLUSTER), --file, /out/snapshot.json]
              env:
                - &cluster { name: CLUSTER, value: production }
              resources:
                requests: { cpu: 200m, memory: 512Mi }
              volumeMounts:
                - { name: out, mountPath: /out }
          containers:
            - name: push
              image: alpine/git:2.47.2
              workingDir: /out
              command:
                - sh
                - -euc
                - |
                  git init --quiet
                  git add snapshot.json
                  git -c user.name=poolwright -c user.email=poolwright@localhost commit --quiet -m "Snapshot of $CLUSTER"
                  git push --quiet --force -- "$REPOSITORY" "HEAD:refs/heads/snapshots/$CLUSTER"
              env:
                - *cluster
                - { name: REPOSITORY, value: 'git@git.example.com:platform/pools.git' }
                - {
                    name: GIT_SSH_COMMAND,
                    value: ssh -i /key/identity -o UserKnownHostsFile=/key/known_hosts,
                  }
              volumeMounts:
                - { name: out, mountPath: /out }
                - { name: key, mountPath: /key, readOnly: true }
          volumes:
            - { name: out, emptyDir: {} }
            - { name: key, secret: { secretName: snapshot-key, defaultMode: 256 } }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: snapshot, namespace: poolwright }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: poolwright-snapshot }
rules:
  - apiGroups: [poolwright.dev]
    resources: [nodetemplates, nodepools, nodeclaims, clusterpolicies]
    verbs: [list]
  - apiGroups: ['']
    resources: [namespaces, nodes, pods, persistentvolumeclaims, persistentvolumes, limitranges, services]
    verbs: [list]
  - { apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list] }
  - { apiGroups: [batch], resources: [jobs], verbs: [list] }
  - { apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list] }
  - { apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list] }
  - {
      apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh],
      resources: [podgroups],
      verbs: [list],
    }
  - { apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list] }
  - { apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [list] }
  - { apiGroups: [''], resources: [podtemplates], verbs: [list] }
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattachments, csinodes, csidrivers, csistoragecapacities]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: poolwright-snapshot }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: poolwright-snapshot }
subjects: [{ kind: ServiceAccount, name: snapshot, namespace: poolwright }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: snapshot, namespace: poolwright }
rules:
  - { apiGroups: [''], resources: [configmaps], verbs: [get, list] }
  - { apiGroups: [apps], resources: [controllerrevisions], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: snapshot, namespace: poolwright }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: snapshot }
subjects: [{ kind: ServiceAccount, name: snapshot, namespace: poolwright }]
