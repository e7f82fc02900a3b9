# A Prometheus rule file. The chart puts in the release's `job` label and each alert's runbook_url.
#
# Only the leader reports gauges on workloads. `max` keeps two replicas from adding up while the lead changes hands,
# and max_over_time carries an alert over the gap between them.
#
# A counter is born at 1, where increase() sees no rise. So an alert on one also takes a series that was absent ten
# minutes ago from a replica that was being scraped then, and any series of a process that has started since.
groups:
  - name: pod-triage.teams
    rules:
      - alert: TriagePodsStuckOnConfig
        expr: |
          max by (job, namespace, cause) (
            max_over_time(triage_stuck_pods{job="pod-triage", category="ConfigIssue"}[2m])
          ) > 0
        for: 10m
        labels: {severity: warning, audience: team}
        annotations:
          summary: Pods cannot start until someone changes their configuration.
          description: "{{ $value }} pod(s) in {{ $labels.namespace }} are stuck on {{ $labels.cause }}."

      - alert: TriageWorkloadsEnded
        expr: |
          sum by (job, namespace, cause) (
            increase(triage_workloads_ended_total{job="pod-triage"}[10m]) > 0
            or (triage_workloads_ended_total{job="pod-triage"} unless triage_workloads_ended_total offset 10m)
              and on (job, instance) triage_leader offset 10m
            or triage_workloads_ended_total{job="pod-triage"}
              and on (job, instance) time() - process_start_time_seconds{job="pod-triage"} < 600
          ) > 0
        labels: {severity: warning, audience: team}
        annotations:
          summary: pod-triage has ended a workload.
          description: "A workload in {{ $labels.namespace }} was ended for {{ $labels.cause }} in the last 10 minutes."

      # The pattern is GPU in triage/objects/quantity.py. The sum is taken before the maximum over time, so that GPUs
      # whose cause changes are not counted twice.
      - alert: TriageGPUsHeld
        expr: |
          max_over_time(
            sum by (job, namespace) (
              max by (job, namespace, category, cause, resource) (
                triage_stuck_resources{job="pod-triage", resource=~`.+/v?gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)`}
              )
            )[2m:30s]
          ) > 0
        for: 30m
        labels: {severity: warning, audience: team}
        annotations:
          summary: Stuck workloads hold GPUs.
          description: "Stuck pods in {{ $labels.namespace }} hold {{ $value }} GPU(s)."

      - alert: TriagePolicyInvalid
        expr: |
          max by (job, namespace, source) (max_over_time(triage_policy_valid{job="pod-triage", namespace!=""}[2m])) == 0
        for: 5m
        labels: {severity: warning, audience: team}
        annotations:
          summary: A policy is invalid.
          description: "{{ $labels.source }} is not in force as written."

  - name: pod-triage.platform
    rules:
      - alert: TriageControllerAbsent
        expr: absent(triage_leader{job="pod-triage"})
        for: 5m
        labels: {severity: critical, audience: platform}
        annotations:
          summary: No replica of pod-triage can be scraped.
          description: "{{ $labels.job }} is down or unreachable, so its other alerts cannot fire."

      - alert: TriageNoLeader
        expr: max by (job) (triage_leader{job="pod-triage"}) == 0
        for: 2m
        labels: {severity: critical, audience: platform}
        annotations:
          summary: No replica of pod-triage holds the Lease.
          description: "{{ $labels.job }} is running, but diagnoses and ends nothing."

      - alert: TriageClusterPolicyInvalid
        expr: |
          max by (job, source) (max_over_time(triage_policy_valid{job="pod-triage", namespace=""}[2m])) == 0
        for: 5m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: A cluster-wide policy is invalid.
          description: "{{ $labels.source }} is not in force as written, and may hold endings in every namespace."

      - alert: TriageWatchStale
        expr: max by (job, instance, resource) (triage_watch_age_seconds{job="pod-triage"}) > 180
        for: 2m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: A replica's view of the cluster is out of date.
          description: "{{ $labels.instance }} has had no working watch on {{ $labels.resource }} for over 3 minutes."

      - alert: TriageActionsFailing
        expr: |
          sum by (job, namespace, action) (
            increase(triage_actions_total{job="pod-triage", result="error"}[10m]) > 0
            or (triage_actions_total{job="pod-triage", result="error"} unless triage_actions_total offset 10m)
              and on (job, instance) triage_leader offset 10m
            or triage_actions_total{job="pod-triage", result="error"}
              and on (job, instance) time() - process_start_time_seconds{job="pod-triage"} < 600
          ) > 0
        labels: {severity: warning, audience: platform}
        annotations:
          summary: pod-triage could not carry out an ending.
          description: "{{ $labels.action }} failed in {{ $labels.namespace }} in the last 10 minutes."

      - alert: TriageInfrastructureFaultSpreading
        expr: |
          count by (job, cause) (
            max by (job, namespace, cause) (
              max_over_time(triage_stuck_pods{job="pod-triage", category="InfrastructureIssue"}[2m])
            ) > 0
          ) >= 3
        for: 5m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: One infrastructure fault keeps pods from starting in several namespaces.
          description: "Pods in {{ $value }} namespaces are stuck on {{ $labels.cause }}."

      # The cause is left out, since the commonest one can change while the node stays suspect.
      - alert: TriageNodeSuspect
        expr: max by (job, node) (max_over_time(triage_suspect_nodes{job="pod-triage"}[2m])) > 0
        for: 5m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: Several teams' pods cannot start on one node.
          description: "Pods of several namespaces fail on {{ $labels.node }}, and the fault is not spread over the cluster."

      - alert: TriageEndingsHeld
        expr: |
          sum by (job, reason) (
            max by (job, namespace, reason) (max_over_time(triage_held_endings{job="pod-triage"}[2m]))
          ) > 0
        for: 15m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: Endings are due and held back.
          description: "{{ $value }} ending(s) are held, for the reason {{ $labels.reason }}."

      - alert: TriageEndingUnfinished
        expr: max by (job, namespace) (max_over_time(triage_unfinished_endings{job="pod-triage"}[2m])) > 0
        for: 5m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: A workload was ended, and its pods may still be running.
          description: "{{ $value }} ending(s) in {{ $labels.namespace }} wait for pods that have not stopped."

      - alert: TriageBreakerOpen
        expr: max by (job, cause) (max_over_time(triage_breaker_open{job="pod-triage"}[2m])) > 0
        labels: {severity: warning, audience: platform}
        annotations:
          summary: One cause has appeared in many namespaces at once.
          description: "{{ $labels.cause }} looks like an outage, so the endings for it are held."

      # These counters start at 0 with the process, so increase() sees their first rise.
      - alert: TriageNoticesFailing
        expr: |
          sum by (job, destination) (increase(triage_notices_total{job="pod-triage", result="failed"}[10m])) > 0
          unless sum by (job, destination) (
            increase(triage_notices_total{job="pod-triage", result=~"sent|summarised"}[10m])
          ) > 0
          or sum by (job, destination) (increase(triage_notices_total{job="pod-triage", result="dropped"}[30m])) > 0
        for: 5m
        labels: {severity: warning, audience: platform}
        annotations:
          summary: Notices do not reach their destination.
          description: "{{ $labels.destination }} keeps failing, or notices for it were dropped."
