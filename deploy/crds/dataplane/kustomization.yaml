apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- dataplane.rackyard.io_openstackdataplanedeployments.yaml
- dataplane.rackyard.io_openstackdataplanenodes.yaml
- dataplane.rackyard.io_openstackdataplaneroles.yaml
- dataplane.rackyard.io_openstackdataplanes.yaml
- dataplane.rackyard.io_openstackdataplaneservices.yaml
