apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackyard-system
namePrefix: rackyard-dataplane-
labels:
- pairs:
    app.kubernetes.io/name: dataplane-operator
    app.kubernetes.io/part-of: rackyard
  includeSelectors: true
images:
- name: operator
  newName: localhost/rackyard/dataplane-operator
  newTag: dev
resources:
- ../../../base
- role.yaml
- user-roles.yaml
patches:
- target: {kind: Deployment}
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --runner-image=localhost/rackyard/ansible-runner:dev
