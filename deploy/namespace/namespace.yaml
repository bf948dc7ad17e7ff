apiVersion: v1
kind: Namespace
metadata:
  name: rackyard-system
  # The overlays share it, so pruning one must not take the others along.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
