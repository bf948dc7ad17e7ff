# Shows the plan. Set dryRun to false to drain the host, and delete the Eviction to return it.
apiVersion: hypervisor.rackyard.io/v1beta1
kind: Eviction
metadata:
  name: compute-17
spec:
  hypervisor: compute-17
  reason: replace a DIMM
  dryRun: true
  startBefore: "2030-01-01T00:00:00Z" # Set this to soon after the drain should start.
