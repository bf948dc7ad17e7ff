# iPXE scripts and installers' call-backs. It has no authentication, so expose
# it to the provisioning network alone.
apiVersion: v1
kind: Service
metadata:
  name: boot
spec:
  ports:
  - {name: boot, port: 8082, targetPort: boot}
