# iPXE scripts and installers' call-backs. The operator goes by the sender's address
# (--boot-allowed-networks), so expose this with externalTrafficPolicy: Local.
apiVersion: v1
kind: Service
metadata:
  name: boot
spec:
  ports:
  - {name: boot, port: 8082, targetPort: boot}
