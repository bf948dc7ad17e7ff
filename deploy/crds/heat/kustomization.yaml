apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- heat.rackyard.io_heatapis.yaml
- heat.rackyard.io_heatcfnapis.yaml
- heat.rackyard.io_heatengines.yaml
- heat.rackyard.io_heats.yaml
