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
      expr: rackyard_baremetal_endpoint_not_ready{reason="Unreachable"} > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "BMC {{ $labels.endpoint }} in {{ $labels.namespace }} is unreachable"
        description: Its host cannot be fenced, so it cannot be failed over.
    - alert: RackyardBMCLoginFailing
      expr: rackyard_baremetal_endpoint_not_ready{reason=~"CredentialsRejected|AccountLocked|CertificateUntrusted|SessionLimit"} > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "BMC {{ $labels.endpoint }} in {{ $labels.namespace }} reports {{ $labels.reason }}"
        description: The endpoint's Ready condition gives the remedy.
    - alert: RackyardHostsStale
      expr: max by (namespace, node) (rackyard_dataplane_node_outdated{state=~"Stale|Drifted"}) > 0
      for: 24h
      labels: {severity: info}
      annotations:
        summary: "Host {{ $labels.node }} in {{ $labels.namespace }} differs from its inputs"
        description: Run kubectl rackyard deploy {{ $labels.node }} --outdated, or a rollout.
    - alert: RackyardHostsFailed
      expr: rackyard_dataplane_node_outdated{state="Failed"} > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Host {{ $labels.node }} in {{ $labels.namespace }} failed its last Ansible run"
        description: The node's status names the task.
    - alert: RackyardHostDown
      expr: rackyard_hypervisor_host_down > 0
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: "Host {{ $labels.hypervisor }} in {{ $labels.namespace }} is down, with {{ $value }} servers"
        description: See kubectl rackyard failover {{ $labels.hypervisor }} --dry-run -n {{ $labels.namespace }}.
    - alert: RackyardEmptyHostDown
      expr: rackyard_hypervisor_host_down == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "Host {{ $labels.hypervisor }} in {{ $labels.namespace }} is down, and has no servers"
        description: Repair it, or drain it to take it out of service.
    - alert: RackyardLinkContradicted
      expr: rackyard_hypervisor_link_contradicted > 0
      labels: {severity: critical}
      annotations:
        summary: "Host {{ $labels.hypervisor }} in {{ $labels.namespace }} is not {{ $labels.link }}: that link leads to another machine"
        description: See kubectl rackyard tree {{ $labels.hypervisor }} -n {{ $labels.namespace }}.
    - alert: RackyardFleetDegraded
      expr: sum by (namespace, reason) (rackyard_hypervisor_fleets{reason=~"CellDown|RoleMissing|DuplicateFleet"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "A Fleet in {{ $labels.namespace }} reports {{ $labels.reason }}"
        description: Some of its servers could not be recovered. kubectl rackyard status gives the remedy.
    - alert: RackyardDrainBlocked
      expr: max by (namespace, eviction, hypervisor) (rackyard_hypervisor_eviction_phase{phase=~"Blocked|Failed"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "The drain of {{ $labels.hypervisor }} in {{ $labels.namespace }} needs a person"
        description: The host is not empty. The status of Eviction {{ $labels.eviction }} names each server that is left.
    - alert: RackyardRolloutHalted
      expr: max by (namespace, rollout) (rackyard_hypervisor_rollout_phase{phase=~"Halted|Blocked|Failed"}) > 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: "Rollout {{ $labels.rollout }} in {{ $labels.namespace }} has stopped"
        description: See kubectl rackyard rollout status {{ $labels.rollout }} -n {{ $labels.namespace }}.
    - alert: RackyardRolloutWaiting
      # The second half is a rollout that is under way, and has finished no host for three hours.
      expr: >-
        max by (namespace, rollout) (rackyard_hypervisor_rollout_phase{phase=~"Pending|Waiting",reason!="OutsideWindow"}) > 0
        or (max by (namespace, rollout) (rackyard_hypervisor_rollout_phase{phase="Running"} and rackyard_hypervisor_rollout_phase{phase="Running"} offset 3h)
        and on (namespace, rollout) changes(rackyard_hypervisor_rollout_hosts_done[3h]) == 0)
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: "Rollout {{ $labels.rollout }} in {{ $labels.namespace }} has been waiting for too long"
        description: See kubectl rackyard rollout status {{ $labels.rollout }} --wait=false -n {{ $labels.namespace }}.
    - alert: RackyardHostFailedOver
      expr: max by (namespace, hypervisor) (rackyard_hypervisor_failover_phase{phase="Succeeded"}) > 0
      labels: {severity: warning}
      annotations:
        summary: "Host {{ $labels.hypervisor }} in {{ $labels.namespace }} was fenced and evacuated"
        description: Repair it, then run kubectl rackyard failover {{ $labels.hypervisor }} --recover -n {{ $labels.namespace }}.
    - alert: RackyardFailoverStuck
      expr: max by (namespace, failover, hypervisor) (rackyard_hypervisor_failover_phase{phase=~"Pending|Fencing|Blocked|Failed"}) > 0
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "The servers of {{ $labels.hypervisor }} in {{ $labels.namespace }} are not being recovered"
        description: The Ready condition of Failover {{ $labels.failover }} gives the remedy.
    - alert: RackyardFailoverLatched
      expr: rackyard_hypervisor_failover_latched > 0
      labels: {severity: critical}
      annotations:
        summary: "Automatic failover is off for Fleet {{ $labels.fleet }}"
        description: Too many hosts were down at once. Find the cause, then remove the Fleet's annotation hypervisor.rackyard.io/failover-latched.
