apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackyard-system
namePrefix: rackyard-capi-maas-
labels:
- pairs:
    app.kubernetes.io/name: capi-maas-operator
    app.kubernetes.io/part-of: rackyard
  includeSelectors: true
images:
- name: operator
  newName: localhost/rackyard/capi-maas-operator
  newTag: dev
resources:
- ../../../base
- role.yaml
- user-roles.yaml
