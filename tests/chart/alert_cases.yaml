# For each alert, the series at one sample a minute, and the labels that it fires with at some minutes.
# test_monitoring.py turns these into `promtool test rules` tests. A series is of job triage/pod-triage and
# instance "a" unless it says otherwise.
TriagePodsStuckOnConfig:
  - case: fires after ten minutes, for configuration only, and ends with the fault
    series:
      'triage_stuck_pods{namespace="ml",category="ConfigIssue",cause="MissingSecret"}': 3x20 stale
      'triage_stuck_pods{namespace="ml",category="Waiting",cause="Unschedulable"}': 9x30
      'triage_stuck_pods{namespace="etl",category="ConfigIssue",cause="MissingKey",job="other"}': 1x30
    description: 3 pod(s) in ml are stuck on MissingSecret.
    at: {9: [], 11: [{namespace: ml, cause: MissingSecret}], 24: []}
  - case: neither an overlap nor a gap between leaders changes it
    series:
      'triage_stuck_pods{namespace="ml",category="ConfigIssue",cause="MissingSecret"}': 3x11 stale _ _ 3x9
      'triage_stuck_pods{namespace="ml",category="ConfigIssue",cause="MissingSecret",instance="b"}': _x11 3x2 stale
    description: 3 pod(s) in ml are stuck on MissingSecret.
    at: {11: &stuck [{namespace: ml, cause: MissingSecret}], 14: *stuck, 16: *stuck}

TriageWorkloadsEnded:
  - case: fires for a series' first occurrence and for a later one
    series:
      triage_leader: 1x70
      process_start_time_seconds: 0x70
      'triage_workloads_ended_total{namespace="ml",category="ConfigIssue",cause="MissingKey"}': _x20 1x19 2x30
    description: A workload in ml was ended for MissingKey in the last 10 minutes.
    at: {19: [], 20: &ended [{namespace: ml, cause: MissingKey}], 29: *ended, 35: [], 41: *ended, 55: []}
  - case: fires for a new pod's first ending
    series:
      triage_leader: _x20 1x30
      process_start_time_seconds: _x20 1190x30
      'triage_workloads_ended_total{namespace="ml",category="ConfigIssue",cause="MissingKey"}': _x20 1x30
    description: A workload in ml was ended for MissingKey in the last 10 minutes.
    at: {20: *ended, 35: []}
  - case: fires when a restarted container counts to the same number between two scrapes
    series:
      triage_leader: 1x50
      process_start_time_seconds: 0x29 1790x20
      'triage_workloads_ended_total{namespace="ml",category="ConfigIssue",cause="MissingKey"}': 1x50
    description: A workload in ml was ended for MissingKey in the last 10 minutes.
    at: {25: [], 31: *ended, 45: []}
  - case: an old ending is not news after a gap in scraping
    series:
      triage_leader: 1x20 stale _x20 1x20
      process_start_time_seconds: 0x20 stale _x20 0x20
      'triage_workloads_ended_total{namespace="ml",category="ConfigIssue",cause="MissingKey"}': 1x20 stale _x20 1x20
    at: {43: [], 50: []}

TriageGPUsHeld:
  - case: fires after half an hour for devices and slices, and not for other resources or a short hold
    series:
      'triage_stuck_resources{namespace="ml",cause="MissingSecret",resource="nvidia.com/gpu"}': 8x40 stale
      'triage_stuck_resources{namespace="ml",cause="MissingKey",resource="nvidia.com/mig-1g.5gb"}': 2x40 stale
      'triage_stuck_resources{namespace="ml",cause="MissingKey",resource="nvidia.com/gpumem"}': 4000x50
      'triage_stuck_resources{namespace="web",cause="MissingKey",resource="cpu"}': 64x50
      'triage_stuck_resources{namespace="etl",cause="MissingKey",resource="amd.com/gpu"}': 1x20 stale
    description: Stuck pods in ml hold 10 GPU(s).
    at: {29: [], 31: &gpus [{namespace: ml}], 45: []}
  - case: a change of leader or of cause neither ends it nor counts a GPU twice
    series:
      'triage_stuck_resources{namespace="ml",cause="MissingKey",resource="nvidia.com/gpu"}': 8x32 stale
      'triage_stuck_resources{namespace="ml",cause="MissingKey",resource="nvidia.com/gpu",instance="b"}': _x32 8x3 stale
      'triage_stuck_resources{namespace="ml",cause="MissingSecret",resource="nvidia.com/gpu"}': _x37 8x9
    description: Stuck pods in ml hold 8 GPU(s).
    at: {32: *gpus, 36: *gpus, 37: *gpus, 40: *gpus}

TriagePolicyInvalid:
  - case: fires until the policy is mended, and not for a cluster-wide one
    series:
      'triage_policy_valid{source="ClusterTriagePolicy canary"}': 0x20
      'triage_policy_valid{namespace="ml",source="TriagePolicy ml/training"}': 0x10 1x10
      'triage_policy_valid{namespace="etl",source="TriagePolicy etl/fine"}': 1x20
    description: TriagePolicy ml/training is not in force as written.
    at: {4: [], 6: [{namespace: ml, source: TriagePolicy ml/training}], 12: []}

TriageClusterPolicyInvalid:
  - case: fires until the policy is mended, and not for a team's
    series:
      'triage_policy_valid{source="ClusterTriagePolicy canary"}': 0x10 1x10
      'triage_policy_valid{source="/etc/pod-triage/default.yaml"}': 1x20
      'triage_policy_valid{namespace="ml",source="TriagePolicy ml/training"}': 0x20
    description: ClusterTriagePolicy canary is not in force as written, and may hold endings in every namespace.
    at: {4: [], 6: [{source: ClusterTriagePolicy canary}], 12: []}

TriageControllerAbsent:
  - case: fires once the last replica has been gone for five minutes, whatever other releases do
    series:
      triage_leader: 1x3 stale
      'triage_leader{instance="b"}': 0x10 stale
      'triage_leader{job="other"}': 1x30
    description: triage/pod-triage is down or unreachable, so its other alerts cannot fire.
    at: {10: [], 14: [], 17: [{}]}

TriageNoLeader:
  - case: fires when nobody leads, and not for a standby or a failover
    series:
      triage_leader: 1x5 0x20
      'triage_leader{instance="b"}': 0x6 1x5 0x10
    description: triage/pod-triage is running, but diagnoses and ends nothing.
    at: {5: [], 6: [], 10: [], 16: [{}]}

TriageWatchStale:
  - case: fires for a watch that has gone silent, and not for a quiet one
    series:
      'triage_watch_age_seconds{resource="pods"}': 0+60x10 1x5
      'triage_watch_age_seconds{resource="cronjobs"}': 59x15
    description: a has had no working watch on pods for over 3 minutes.
    at: {3: [], 7: [{instance: a, resource: pods}], 12: []}

TriageActionsFailing:
  - case: fires for the first error and for a later one, and not for other results
    series:
      triage_leader: 1x70
      process_start_time_seconds: 0x70
      'triage_actions_total{namespace="ml",rule="p/r",action="FailJob",result="error"}': _x20 1x19 2x30
      'triage_actions_total{namespace="ml",rule="p/r",action="FailJob",result="ended"}': _x2 1+1x68
    description: FailJob failed in ml in the last 10 minutes.
    at: {5: [], 19: [], 20: &failing [{namespace: ml, action: FailJob}], 35: [], 41: *failing, 55: []}
  - case: fires for a new pod's first error
    series:
      triage_leader: _x20 1x30
      process_start_time_seconds: _x20 1190x30
      'triage_actions_total{namespace="ml",rule="p/r",action="FailJob",result="error"}': _x20 1x30
    description: FailJob failed in ml in the last 10 minutes.
    at: {20: *failing, 35: []}

TriageInfrastructureFaultSpreading:
  - case: fires at three namespaces, however many pods or replicas the first two have
    series:
      'triage_stuck_pods{namespace="a",category="InfrastructureIssue",cause="RegistryUnavailable"}': 500x30
      'triage_stuck_pods{namespace="b",category="InfrastructureIssue",cause="RegistryUnavailable"}': 1x30
      'triage_stuck_pods{namespace="b",category="InfrastructureIssue",cause="RegistryUnavailable",instance="b"}': 1x30
      'triage_stuck_pods{namespace="c",category="InfrastructureIssue",cause="SandboxFailed"}': 1x30
      'triage_stuck_pods{namespace="c",category="InfrastructureIssue",cause="RegistryUnavailable"}': _x10 1x20
    description: Pods in 3 namespaces are stuck on RegistryUnavailable.
    at: {9: [], 14: [], 16: [{cause: RegistryUnavailable}]}

TriageNodeSuspect:
  - case: fires until the node is mended, and not for one that was suspect for two minutes
    series:
      'triage_suspect_nodes{node="gpu-7",cause="SandboxFailed"}': 1x20 stale
      'triage_suspect_nodes{node="gpu-9",cause="SandboxFailed"}': 1x2 stale
    description: &suspect Pods of several namespaces fail on gpu-7, and the fault is not spread over the cluster.
    at: {4: [], 6: &node [{node: gpu-7}], 24: []}
  - case: a change of leader or of cause neither ends it nor makes a second
    series:
      'triage_suspect_nodes{node="gpu-7",cause="SandboxFailed"}': 1x8 stale
      'triage_suspect_nodes{node="gpu-7",cause="RuntimeFailure",instance="b"}': _x10 1x9
    description: *suspect
    at: {9: *node, 10: *node, 16: *node}

TriageEndingsHeld:
  - case: fires for a long hold, and not for a burst that the budget works off
    series:
      'triage_held_endings{namespace="ml",reason="policy"}': 2x30
      'triage_held_endings{namespace="ml",reason="policy",instance="b"}': 2x30
      'triage_held_endings{namespace="etl",reason="policy"}': 1x30
      'triage_held_endings{namespace="ml",reason="budget"}': 300-60x4 stale
    description: 3 ending(s) are held, for the reason policy.
    at: {14: [], 16: [{reason: policy}]}
  - case: fires for the pods that a suspect node keeps, and not for a node that is soon mended
    series:
      'triage_held_endings{namespace="ml",reason="node"}': 2x9 stale _x9 2x20
      'triage_held_endings{namespace="etl",reason="node"}': _x20 1x20
    description: 3 ending(s) are held, for the reason node.
    at: {16: [], 36: [{reason: node}]}

TriageEndingUnfinished:
  - case: fires for a pod on a lost node, and not for one that was only slow to stop
    series:
      'triage_unfinished_endings{namespace="ml"}': 2x30
      'triage_unfinished_endings{namespace="etl"}': 1x1 stale
    description: 2 ending(s) in ml wait for pods that have not stopped.
    at: {4: [], 6: [{namespace: ml}]}

TriageBreakerOpen:
  - case: fires for as long as the breaker is open
    series:
      'triage_breaker_open{cause="ImagePullDenied"}': _x5 1x5 stale
    description: ImagePullDenied looks like an outage, so the endings for it are held.
    at: {4: [], 5: [{cause: ImagePullDenied}], 14: []}

TriageNoticesFailing:
  - case: fires until the destination takes a notice, and not for one whose retry succeeded
    series:
      'triage_notices_total{destination="webhook",result="failed"}': 0x4 2+2x15 32x20
      'triage_notices_total{destination="webhook",result="sent"}': 0x40
      'triage_notices_total{destination="webhook",result="summarised"}': 0x20 9x20
      'triage_notices_total{destination="alertmanager-1",result="failed"}': 0x4 3x35
      'triage_notices_total{destination="alertmanager-1",result="sent"}': 0x5 1x35
    description: webhook keeps failing, or notices for it were dropped.
    at: {8: [], 11: &undelivered [{destination: webhook}], 20: *undelivered, 22: []}
  - case: fires for a dropped notice, although others arrive
    series:
      'triage_notices_total{destination="webhook",result="dropped"}': 0x4 1x40
      'triage_notices_total{destination="webhook",result="sent"}': 0+1x45
    description: webhook keeps failing, or notices for it were dropped.
    at: {4: [], 11: *undelivered, 40: []}
