apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlane
metadata:
  name: edpm
spec:
  deployStrategy:
    deploy: false
  nodes:
    first:
      role: compute
      hostName: edpm-0.example.test
      ansibleHost: 192.0.2.10
      node:
        ansiblePort: 2222
        networks:
        - {name: CtlPlane, subnetName: subnet1, fixedIP: 192.0.2.10, defaultRoute: true}
        - {name: InternalApi, subnetName: subnet1, fixedIP: 198.51.100.10}
        ansibleVars:
          ctlplane_ip: loses to fixedIP
          limits: {memory: 2}
  roles:
    compute:
      dataPlane: openstack-edpm
      preProvisioned: true
      baremetalSetTemplate:
        ctlplaneInterface: eth0
      networkAttachments: [ctlplane]
      env:
      - {name: ANSIBLE_FORCE_COLOR, value: "True"}
      - {name: ANSIBLE_HOST_KEY_CHECKING, value: "False"}
      services: [base]
      nodeTemplate:
        ansibleUser: root
        ansibleSSHPrivateKeySecret: key
        managementNetwork: ctlplane
        nova:
          cellName: cell2
          customServiceConfig: |
            [libvirt]
        extraMounts:
        - extraVolType: Ceph
          propagation: [Compute]
          volumes:
          - name: ceph
            secret: {secretName: ceph-files}
          mounts:
          - {name: ceph, mountPath: /etc/ceph, readOnly: true}
        ansibleVars: |
          ctlplane_mtu: 1500
          tenant_cidr: '24'
          limits: {memory: 1, cpu: 1}
          networks_lower:
            InternalApi: internal_api
