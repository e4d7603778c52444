# The operator. Its wave has a parent Application create it before the pools' Application.
# It has no finalizer, so deleting the parent leaves the operator running. `argocd app delete poolwright` removes
# the operator, and leaves the CRDs, the pools and their nodes.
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
