apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackyard-system
namePrefix: rackyard-baremetal-
labels:
- pairs:
    app.kubernetes.io/name: baremetal-operator
    app.kubernetes.io/part-of: rackyard
  includeSelectors: true
images:
- name: operator
  newName: localhost/rackyard/baremetal-operator
  newTag: dev
resources:
- ../../../base
- role.yaml
- user-roles.yaml
- boot-service.yaml
patches:
- target: {kind: Deployment}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--boot-bind-address=:8082"}
    - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: boot, containerPort: 8082}}
