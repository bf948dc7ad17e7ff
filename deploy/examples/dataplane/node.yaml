# A Node without a Role or a DataPlane, which waits for its server to be installed.
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneNode
metadata:
  name: gateway-0
spec:
  ansibleHost: 192.0.2.20
  bareMetalNodeRef: {name: gateway-0}
  services: [motd]
  node:
    ansibleSSHPrivateKeySecret: ssh-key
    ansibleVars:
      team: network
  deployStrategy:
    deploy: false
