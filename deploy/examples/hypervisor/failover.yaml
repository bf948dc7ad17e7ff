# Cuts the power of compute-17 if Nova does not hear from it. Set startBefore to a few minutes from now.
apiVersion: hypervisor.rackyard.io/v1beta1
kind: Failover
metadata:
  name: compute-17
spec:
  hypervisor: compute-17
  reason: machine check on CPU 1
  startBefore: "2026-01-10T03:30:00Z"
