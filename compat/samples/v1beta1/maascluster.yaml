apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasCluster
metadata:
  name: prod
spec:
  credentialsRef: {name: prod-maas}
  dnsDomain: k8s.example.com
  apiServerSubnet: 192.0.2.0/24
  failureDomains: [az1, az2, az3]
