---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: operator
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusters.cluster.x-k8s.io
  - kubeadmcontrolplanes.controlplane.cluster.x-k8s.io
  - maasclusters.infrastructure.cluster.x-k8s.io
  - maasmachines.infrastructure.cluster.x-k8s.io
  - machinedeployments.cluster.x-k8s.io
  - machines.cluster.x-k8s.io
  - machinesets.cluster.x-k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  - machines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - maasclusters
  - maasmachines
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - maasclusters/status
  - maasmachines/status
  - maasmachinetemplates/status
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - maasmachinetemplates
  verbs:
  - get
  - list
  - watch
