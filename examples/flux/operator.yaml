apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: poolwright
  namespace: flux-system
spec:
  url: https://git.example.com/platform/poolwright.git
  ref: { branch: main }
  interval: 10m
---
# Deleting the HelmRelease removes the operator, and leaves the CRDs, the pools and their nodes.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: poolwright
  namespace: flux-system
spec:
  interval: 10m
  releaseName: poolwright
  targetNamespace: poolwright
  install: { createNamespace: true }
  chart:
    spec:
      chart: deploy/chart
      reconcileStrategy: Revision
      sourceRef: { kind: GitRepository, name: poolwright }
  values:
    cloud: local
    image: { repository: registry.example.com/poolwright }
