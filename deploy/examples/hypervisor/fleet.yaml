# Needs: kubectl create secret generic production --from-file=clouds.yaml
apiVersion: hypervisor.rackyard.io/v1beta1
kind: Fleet
metadata:
  name: production
spec:
  credentialsRef:
    name: production
  discover: true
