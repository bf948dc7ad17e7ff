apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- infrastructure.cluster.x-k8s.io_maasclusters.yaml
- infrastructure.cluster.x-k8s.io_maasclustertemplates.yaml
- infrastructure.cluster.x-k8s.io_maasmachines.yaml
- infrastructure.cluster.x-k8s.io_maasmachinetemplates.yaml
