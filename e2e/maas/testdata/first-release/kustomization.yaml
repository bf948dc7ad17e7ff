# The components with the Secret that the first release installed among them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capmaas-system
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-maas
resources:
- ../../../../deploy/overlays/capi-maas
- credentials.yaml
