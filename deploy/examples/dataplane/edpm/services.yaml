# The EDPM services, in the order in which a compute host usually gets them; the last
# three are optional. They are yours to edit. docs/dataplane.md says which have been run.
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: redhat
spec:
  playbook: osp.edpm.redhat
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: download-cache
spec:
  playbook: osp.edpm.download_cache
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: bootstrap
spec:
  playbook: osp.edpm.bootstrap
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: configure-network
spec:
  playbook: osp.edpm.configure_network
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: validate-network
spec:
  playbook: osp.edpm.validate_network
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: install-os
spec:
  playbook: osp.edpm.install_os
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: configure-os
spec:
  playbook: osp.edpm.configure_os
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: ssh-known-hosts
spec:
  playbook: osp.edpm.ssh_known_hosts
  # It makes each host trust only the hosts of its play, and writes even in check mode.
  deployOnAllNodeSets: true
  skipDryRun: true
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: run-os
spec:
  playbook: osp.edpm.run_os
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: reboot-os
spec:
  playbook: osp.edpm.reboot
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: install-certs
spec:
  playbook: osp.edpm.install_certs
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: ovn
spec:
  playbook: osp.edpm.ovn
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
  dataSources:
  - configMapRef: {name: ovncontroller-config}
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: neutron-metadata
spec:
  playbook: osp.edpm.neutron_metadata
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
  dataSources:
  - secretRef: {name: neutron-ovn-metadata-agent-neutron-config}
  - secretRef: {name: nova-metadata-neutron-config}
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: libvirt
spec:
  playbook: osp.edpm.libvirt
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
  dataSources:
  - secretRef: {name: libvirt-secret}
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: nova
spec:
  playbook: osp.edpm.nova
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
  dataSources:
  - secretRef: {name: nova-cell1-compute-config}
  - secretRef: {name: nova-migration-ssh-key}
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: telemetry
spec:
  playbook: osp.edpm.telemetry
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
  dataSources:
  - secretRef: {name: ceilometer-compute-config-data}
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: ceph-client
spec:
  playbook: osp.edpm.ceph_client
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: frr
spec:
  playbook: osp.edpm.frr
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
---
apiVersion: dataplane.rackyard.io/v1beta1
kind: OpenStackDataPlaneService
metadata:
  name: update
spec:
  playbook: osp.edpm.update
  openStackAnsibleEERunnerImage: quay.io/openstack-k8s-operators/openstack-ansibleee-runner:current-podified
