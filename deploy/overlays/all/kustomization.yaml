apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../namespace
- ../../crds/baremetal
- ../baremetal/operator
- ../../crds/dataplane
- ../dataplane/operator
- ../../crds/hypervisor
- ../hypervisor/operator
- ../../crds/capi-maas
- ../capi-maas/operator
- ../../crds/heat
- ../heat/operator
