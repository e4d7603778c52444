# The templates and pools. It has no finalizer, so deleting the Application leaves them and their nodes.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: pools
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/pools.git
    targetRevision: main
    path: pools
    # This needs a kustomization.yaml in `path`. Without one, leave it out: only the commit is lost.
    kustomize:
      commonAnnotationsEnvsubst: true
      commonAnnotations:
        poolwright.dev/commit: ${ARGOCD_APP_REVISION}
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    syncOptions: [ServerSideApply=true, SkipDryRunOnMissingResource=true]
