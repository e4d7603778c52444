apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: pools
  namespace: flux-system
spec:
  url: https://git.example.com/platform/pools.git
  ref: { branch: main }
  interval: 1m
---
# Ready once the pools can serve. A roll may still be under way.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: pools
  namespace: flux-system
spec:
  sourceRef: { kind: GitRepository, name: pools }
  path: ./pools
  # Flux reads health only this often, so a failed canary shows within a minute.
  interval: 1m
  retryInterval: 1m
  timeout: 2m
  wait: true
  # Removing a template or a pool from Git deletes it.
  prune: true
  # Deleting the Kustomization leaves the templates, the pools and their nodes. This needs Flux 2.5.
  deletionPolicy: Orphan
