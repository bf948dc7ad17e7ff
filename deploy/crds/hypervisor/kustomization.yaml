apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- hypervisor.rackyard.io_evictions.yaml
- hypervisor.rackyard.io_failovers.yaml
- hypervisor.rackyard.io_fleets.yaml
- hypervisor.rackyard.io_hypervisorrollouts.yaml
- hypervisor.rackyard.io_hypervisors.yaml
