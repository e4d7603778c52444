# The templates and pools. Removing one from Git prunes it. Deleting the Application leaves them and their nodes.
# That takes one of the two guards below, as `argocd app delete` cascades even when there is no finalizer.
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
    # This needs a kustomization.yaml in `path`. Without one, leave it out, and before Argo CD 3.4 write
    # `helm.sh/resource-policy: keep` on every template and pool yourself.
    kustomize:
      commonAnnotationsEnvsubst: true
      commonAnnotations:
        poolwright.dev/commit: ${ARGOCD_APP_REVISION}
        # Argo CD reads this as Delete=false. Setting sync-options here would replace each object's own.
        helm.sh/resource-policy: keep
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: { prune: true, selfHeal: true }
    # `refresh` has each retry take the newest commit, so that a revert does not wait behind a bad one. It needs Argo CD 3.2.
    retry: { limit: 5, refresh: true }
    syncOptions:
      # Argo CD before 3.4 ignores this here.
      - Delete=false
      # An old pool can drain only once the new one exists, and an old template goes only once no pool uses it.
      - PruneLast=true
      - ServerSideApply=true
      - SkipDryRunOnMissingResource=true
