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
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - rackyard-receipts-openstackdataplanedeployment
  resources:
  - configmaps
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - update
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
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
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
  - patch
  - watch
- apiGroups:
  - dataplane.rackyard.io
  resources:
  - openstackdataplanedeployments/status
  - openstackdataplanenodes/status
  - openstackdataplaneroles/status
  - openstackdataplanes/status
  - openstackdataplaneservices/status
  verbs:
  - patch
- apiGroups:
  - dataplane.rackyard.io
  resources:
  - openstackdataplanenodes
  - openstackdataplaneroles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - dataplane.rackyard.io
  resources:
  - openstackdataplanes
  - openstackdataplaneservices
  verbs:
  - get
  - list
  - watch
