---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - rackyard-receipts-failover
  - rackyard-receipts-hypervisorrollout
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - baremetal.rackyard.io
  resources:
  - baremetalnodeclaims
  - poweractions
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - baremetal.rackyard.io
  resources:
  - baremetalnodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - dataplane.rackyard.io
  resources:
  - openstackdataplanedeployments
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - dataplane.rackyard.io
  resources:
  - openstackdataplanenodes
  - openstackdataplaneservices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - hypervisor.rackyard.io
  resources:
  - evictions
  - failovers
  - hypervisors
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - hypervisor.rackyard.io
  resources:
  - evictions/status
  - failovers/status
  - fleets/status
  - hypervisorrollouts/status
  - hypervisors/status
  verbs:
  - patch
- apiGroups:
  - hypervisor.rackyard.io
  resources:
  - fleets
  - hypervisorrollouts
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
