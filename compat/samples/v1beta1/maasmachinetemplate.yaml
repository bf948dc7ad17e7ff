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
      eraseOnRelease: Secure
