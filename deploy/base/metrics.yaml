apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: metrics
---
# Bind this to whatever scrapes the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
