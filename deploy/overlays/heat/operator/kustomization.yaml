apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackyard-system
namePrefix: rackyard-heat-
labels:
- pairs:
    app.kubernetes.io/name: heat-operator
    app.kubernetes.io/part-of: rackyard
  includeSelectors: true
images:
- name: operator
  newName: localhost/rackyard/heat-operator
  newTag: dev
resources:
- ../../../base
- role.yaml
- user-roles.yaml
