apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata: {name: training, namespace: ml}
spec:
  rules:
    - name: pod
      match: {causes: [ExitCode, InvalidImageName], selector: {matchLabels: {rule: pod}}}
      action: FailPod
    - name: job
      match: {causes: [ExitCode, InvalidImageName], selector: {matchLabels: {rule: job}}}
      action: FailJob
      hint: See the runbook.
    - name: job-set
      match: {causes: [ExitCode, InvalidImageName], ownerKinds: [JobSet]}
      action: FailJobSet
    - name: label-gang
      match: {causes: [InvalidImageName], selector: {matchExpressions: [{key: run, operator: Exists}]}}
      action: FailGang
      gangLabel: run
    - name: spark
      match: {causes: [InvalidImageName], selector: {matchLabels: {spark-role: executor}}}
      action: FailGang
    - name: clock
      match: {causes: [MissingSecret, PodRejected]}
      action: FailJob
      after: 1h
    - name: report
      match: {causes: [MissingConfigMap]}
      action: Report
      after: 1s
    - name: audit
      match: {causes: [ErrImageNeverPull]}
      action: FailJob
      mode: Audit
      after: 1s
