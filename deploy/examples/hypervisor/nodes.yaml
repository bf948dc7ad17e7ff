# A Fleet whose compute hosts are Kubernetes Nodes. New hosts are smoke-tested,
# and `kubectl drain` waits until a host's servers have left.
apiVersion: hypervisor.rackyard.io/v1beta1
kind: Fleet
metadata:
  name: converged
spec:
  credentialsRef:
    name: production
  nodes:
    selector:
      matchLabels:
        openstack-compute-node: enabled
    evictOnCordon: true
    certificate:
      issuerRef:
        name: libvirt-ca
  smokeTest:
    image: cirros
    flavor: m1.tiny
    consoleText: "login:"
