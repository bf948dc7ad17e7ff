apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rackyard
spec:
  groups:
  - name: rackyard
    rules:
    - alert: RackyardOperatorDown
      # An operator with no pod has no series. The second half fires for it, until a day after it was last seen.
      expr: up{job="rackyard"} == 0 or (max by (service) (max_over_time(up{job="rackyard"}[1d])) unless on (service) up{job="rackyard"})
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "{{ $labels.service }} does not answer"
        description: Nothing of its kinds is reconciled. See kubectl rackyard check.
    - alert: RackyardReconcileErrors
      expr: sum by (service, controller) (rate(controller_runtime_reconcile_errors_total{job="rackyard"}[10m])) > 0
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: "The {{ $labels.controller }} controller keeps failing"
        description: kubectl rackyard status -A names the objects.
    - alert: RackyardOutsideCallsFailing
      expr: sum by (backend) (rate(rackyard_outbound_requests_total{result=~"error|5.."}[10m])) / sum by (backend) (rate(rackyard_outbound_requests_total[10m])) > 0.25
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.backend }} fail"
        description: Check that system, and the network between it and the operator.
    - alert: RackyardBMCUnreachable
      expr: sum by (namespace) (rackyard_baremetal_endpoints{reason="Unreachable"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $value }} BMCs in {{ $labels.namespace }} are unreachable"
        description: Their hosts cannot be fenced, so they cannot be failed over.
    - alert: RackyardBMCLoginFailing
      expr: sum by (namespace, reason) (rackyard_baremetal_endpoints{reason=~"CredentialsRejected|AccountLocked|CertificateUntrusted|SessionLimit"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $value }} BMCs in {{ $labels.namespace }} report {{ $labels.reason }}"
        description: The endpoint's Ready condition gives the remedy.
    - alert: RackyardHostsStale
      expr: sum by (namespace) (rackyard_dataplane_nodes{state=~"Stale|Drifted"}) > 0
      for: 24h
      labels: {severity: info}
      annotations:
        summary: "{{ $value }} hosts in {{ $labels.namespace }} differ from their inputs"
        description: Run kubectl rackyard deploy --outdated, or a rollout.
    - alert: RackyardHostsFailed
      expr: sum by (namespace) (rackyard_dataplane_nodes{state="Failed"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $value }} hosts in {{ $labels.namespace }} failed their last Ansible run"
        description: Each node's status names the task.
    - alert: RackyardFleetDegraded
      expr: sum by (namespace, reason) (rackyard_hypervisor_fleets{reason=~"CellDown|RoleMissing"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "A Fleet in {{ $labels.namespace }} reports {{ $labels.reason }}"
        description: Some of its servers could not be recovered. kubectl rackyard status gives the remedy.
    - alert: RackyardDrainBlocked
      expr: sum by (namespace) (rackyard_hypervisor_evictions{phase=~"Blocked|Failed"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "A drain in {{ $labels.namespace }} needs a person"
        description: The host is not empty. The Eviction's status names each server that is left.
    - alert: RackyardRolloutHalted
      expr: sum by (namespace) (rackyard_hypervisor_rollouts{phase=~"Halted|Blocked|Failed"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "A rollout in {{ $labels.namespace }} has stopped"
        description: See kubectl rackyard rollout status NAME.
    - alert: RackyardHostFailedOver
      expr: sum by (namespace) (rackyard_hypervisor_failovers{phase="Succeeded"}) > 0
      labels: {severity: warning}
      annotations:
        summary: "A host in {{ $labels.namespace }} was fenced and evacuated"
        description: Repair it, then run kubectl rackyard failover HOST --recover.
    - alert: RackyardFailoverStuck
      expr: sum by (namespace) (rackyard_hypervisor_failovers{phase=~"Pending|Fencing|Blocked|Failed"}) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "Servers of a dead host in {{ $labels.namespace }} are not being recovered"
        description: The Failover's Ready condition gives the remedy.
    - alert: RackyardFailoverLatched
      expr: rackyard_hypervisor_failover_latched > 0
      labels: {severity: critical}
      annotations:
        summary: "Automatic failover is off for Fleet {{ $labels.fleet }}"
        description: Too many hosts were down at once. Find the cause, then remove the Fleet's annotation hypervisor.rackyard.io/failover-latched.
