# What every operator needs. An overlay adds its name, image, CRDs and role.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deployment.yaml
- metrics.yaml
- rbac.yaml
