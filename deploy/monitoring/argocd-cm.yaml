# Health checks for Argo CD. Merge this into its argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations: |
    "*.rackyard.io/*": &kstatus
      health.lua: |
        local current = {}
        for _, condition in ipairs((obj.status or {}).conditions or {}) do
          if condition.observedGeneration == obj.metadata.generation then
            current[condition.type] = condition
          end
        end
        for _, rule in ipairs({{"Paused", "Suspended"}, {"Stalled", "Degraded"}, {"Ready", "Healthy"}}) do
          local condition = current[rule[1]]
          if condition and condition.status == "True" then
            return {status = rule[2], message = condition.message}
          end
        end
        return {status = "Progressing", message = (current.Ready or {}).message or "Waiting for the operator"}
    infrastructure.cluster.x-k8s.io/MaasCluster: *kstatus
    infrastructure.cluster.x-k8s.io/MaasMachine: *kstatus
