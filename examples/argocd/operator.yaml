# The operator. Its wave is before the pools', so a parent Application deletes it after them.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: poolwright
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-wave: '-1'
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/poolwright.git
    targetRevision: main
    path: deploy/chart
    helm:
      valuesObject:
        cloud: local
        image: { repository: registry.example.com/poolwright }
  destination:
    server: https://kubernetes.default.svc
    namespace: poolwright
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
