apiVersion: v1
kind: Namespace
metadata:
  name: rackyard-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
