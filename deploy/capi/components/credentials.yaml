# The provider moves these values into the Secret maas-credentials, where that lacks them, and then
# deletes this one. An upgrade deletes all that clusterctl installed, so it leaves the other alone.
# The first three have no default, so that an upgrade from the first release, which installed
# maas-credentials itself and knew no MAAS_ALLOWED_NAMESPACES, stops before it deletes the key.
# Set them to nothing for no default key.
apiVersion: v1
kind: Secret
metadata:
  name: maas-install-variables
stringData:
  MAAS_ENDPOINT: |
    ${MAAS_ENDPOINT}
  MAAS_API_KEY: |
    ${MAAS_API_KEY}
  MAAS_ALLOWED_NAMESPACES: |
    ${MAAS_ALLOWED_NAMESPACES}
data:
  ca.crt: ${MAAS_CA_BASE64:=""}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rackyard-capi-maas-credentials
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [maas-install-variables]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rackyard-capi-maas-credentials
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rackyard-capi-maas-credentials}
subjects:
- {kind: ServiceAccount, name: rackyard-capi-maas-operator, namespace: capmaas-system}
