apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- baremetal.rackyard.io_baremetalnodeclaims.yaml
- baremetal.rackyard.io_baremetalnodes.yaml
- baremetal.rackyard.io_ipmiendpoints.yaml
- baremetal.rackyard.io_poweractions.yaml
- baremetal.rackyard.io_redfishendpoints.yaml
