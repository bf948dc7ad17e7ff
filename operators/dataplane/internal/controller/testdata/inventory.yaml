compute:
  hosts:
    edpm-0:
      ansible_host: 192.0.2.10
      ansible_port: 2222
      canonical_hostname: edpm-0.example.test
      ctlplane_default_route: true
      ctlplane_ip: 192.0.2.10
      ctlplane_subnet_name: subnet1
      internal_api_ip: 198.51.100.10
      internal_api_subnet_name: subnet1
      limits:
        memory: 2
      nodeset_networks:
        - InternalApi
  vars:
    ansible_port: 22
    ansible_ssh_private_key_file: /runner/env/ssh_key/ssh_key_compute
    ansible_user: root
    ctlplane_mtu: 1500
    edpm_nodeset_name: compute
    edpm_service_types:
      - base
      - ceph-client
      - libvirt
      - nova
    edpm_services:
      - base
      - ceph-client
      - libvirt
      - nova
    edpm_tls_certs_enabled: false
    limits:
      cpu: 1
      memory: 1
    management_network: ctlplane
    networks_lower:
      InternalApi: internal_api
    tenant_cidr: "24"
