# GPU workers that the cluster autoscaler may scale from zero, and whose disks are overwritten on release.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: MaasMachineTemplate
metadata:
  name: prod-gpu
spec:
  template:
    spec:
      image: custom/kube-134-gpu
      architecture: amd64
      minCPU: 32
      minMemory: 262144
      minDiskSize: 900
      tags: [gpu]
      excludedTags: [quarantine]
      resourcePool: kubernetes
      eraseOnRelease: Full
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: prod-gpu
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "8"
spec:
  clusterName: prod
  selector:
    matchLabels: {pool: gpu}
  template:
    metadata:
      labels: {pool: gpu}
    spec:
      clusterName: prod
      version: v1.34.3
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: prod-md-0}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: MaasMachineTemplate, name: prod-gpu}
