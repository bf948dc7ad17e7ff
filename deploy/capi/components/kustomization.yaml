# The provider as clusterctl installs it. clusterctl fills in the variables.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: capmaas-system
labels:
- pairs:
    cluster.x-k8s.io/provider: infrastructure-maas
resources:
- ../../overlays/capi-maas
- credentials.yaml
patches:
- target: {kind: Deployment}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --default-credentials=$(POD_NAMESPACE)/maas-credentials
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --install-credentials=$(POD_NAMESPACE)/maas-install-variables
    - op: add
      path: /spec/template/spec/containers/0/env
      value:
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef: {fieldPath: metadata.namespace}
