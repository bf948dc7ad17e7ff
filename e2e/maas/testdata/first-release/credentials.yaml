# Used by each MaasCluster that has no credentialsRef.
apiVersion: v1
kind: Secret
metadata:
  name: maas-credentials
stringData:
  MAAS_ENDPOINT: ${MAAS_ENDPOINT:=""}
  MAAS_API_KEY: ${MAAS_API_KEY:=""}
data:
  ca.crt: ${MAAS_CA_BASE64:=""}
