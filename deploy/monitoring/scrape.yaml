apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rackyard
spec:
  jobLabel: app.kubernetes.io/part-of
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/part-of: rackyard
  endpoints:
  - port: metrics
    scheme: https
    # The namespace label is that of the counted objects, not of the operator.
    honorLabels: true
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      # Each operator signs its own certificate when it starts.
      insecureSkipVerify: true
