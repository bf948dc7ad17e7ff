# Needs the Prometheus Operator. The dashboard is for Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rackyard-system
resources:
- alerts.yaml
- scrape.yaml
configMapGenerator:
- name: rackyard-dashboard
  files: [dashboard.json]
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
