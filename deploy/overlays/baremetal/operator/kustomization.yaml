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
