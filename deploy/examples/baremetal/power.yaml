# Manage a node, mark it as in use, and reboot it.
apiVersion: baremetal.rackyard.io/v1beta1
kind: BareMetalNode
metadata:
  name: compute-1
spec:
  endpointRef: {kind: RedfishEndpoint, name: compute-1}
  state: Inspected
---
apiVersion: baremetal.rackyard.io/v1beta1
kind: BareMetalNodeClaim
metadata:
  name: database
spec:
  nodeRef: {name: compute-1}
  reason: runs the billing database
---
apiVersion: baremetal.rackyard.io/v1beta1
kind: PowerAction
metadata:
  name: reboot-compute-1
spec:
  nodeRef: {name: compute-1}
  claimRef: {name: database}
  action: Reboot
  timeout: 10m0s
  forceAfterTimeout: true
  startBefore: "2026-01-01T12:00:00Z" # Set this to a few minutes from now.
