# Two BMCs. Each becomes a BareMetalNode that is only read.
#   kubectl create secret generic bmc-credentials --from-literal=username=… --from-literal=password=…
apiVersion: baremetal.rackyard.io/v1beta1
kind: RedfishEndpoint
metadata:
  name: compute-1
spec:
  endpointURL: compute-1.bmc.example.com
  credentialsRef: {name: bmc-credentials}
  tls:
    # Leave tls out at first, and the endpoint's status shows the fingerprint to check and pin.
    pinnedSHA256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
---
apiVersion: baremetal.rackyard.io/v1beta1
kind: IPMIEndpoint
metadata:
  name: compute-2
spec:
  host: compute-2.bmc.example.com
  credentialsRef: {name: bmc-credentials}
  bootMacAddress: "52:54:00:12:34:56"
