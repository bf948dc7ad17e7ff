# The MAAS side of a cluster with its own key, a control plane in three zones, and its API
# server on one network. Name it in a Cluster's spec.infrastructureRef.
apiVersion: v1
kind: Secret
metadata:
  name: prod-maas
stringData:
  MAAS_ENDPOINT: https://maas.example.com:5443/MAAS
  MAAS_API_KEY: consumer-key:token-key:token-secret
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasCluster
metadata:
  name: prod
spec:
  credentialsRef: {name: prod-maas}
  dnsDomain: k8s.example.com
  apiServerSubnet: 192.0.2.0/24
  failureDomains: [az1, az2, az3]
