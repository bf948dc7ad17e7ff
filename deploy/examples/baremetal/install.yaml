# Wipe and install a server by PXE. The operator needs the provisioning network in --boot-allowed-networks,
# and the installer must end by posting to the URL in its kernel argument rackyard.callback.
apiVersion: baremetal.rackyard.io/v1beta1
kind: BareMetalNode
metadata:
  name: compute-2
spec:
  endpointRef: {kind: IPMIEndpoint, name: compute-2}
  state: Provisioned
  provisioning:
    revision: 1
    startBefore: "2026-01-01T12:00:00Z" # Set this to within the next hour.
    pxe:
      kernelURL: http://images.example.com/installer/vmlinuz
      initrdURL: http://images.example.com/installer/initrd.img
      kernelArgs: console=ttyS0 inst.ks=http://images.example.com/compute.ks
    timeout: 45m0s
