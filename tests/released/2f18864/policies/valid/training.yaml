# Every field of a rule and of a match, every action, and every operator.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: training
  namespace: ml
  labels: {team: vision}
  annotations: {example.com/owner: vision}
spec:
  mode: Enforce
  paused: false
  rules:
    - name: debugging
      match: {selector: {matchLabels: {debug: "true"}}}
      action: Skip
    - name: trial
      match: {causes: [MissingKey]}
      action: FailJob
      mode: Audit
      after: 1m
    - name: bad-input
      match:
        containers: [main, proxy]
        exitCodes: {operator: In, values: [42, "43", "64-78"]}
      action: FailJob
      hint: Check the input.
    - name: crash-loop
      match: {exitCodes: {operator: NotIn, values: [1]}, minFailures: 3}
      action: FailPod
    - name: cuda
      match: {message: "CUDA error: .+", requests: [nvidia.com/gpu], ownerKinds: [JobSet]}
      action: FailJobSet
      after: 0
    - name: sweep
      match:
        causes: [InvalidImageName]
        selector:
          matchExpressions:
            - {key: run, operator: Exists}
            - {key: keep, operator: DoesNotExist}
            - {key: tier, operator: In, values: [batch, test]}
            - {key: stage, operator: NotIn, values: [release]}
      action: FailGang
      gangLabel: run
    - name: gang
      match: {causes: [InvalidImageName]}
      action: FailGang
    - name: mounts
      match: {reasons: [FailedMount]}
      action: FailPod
      after: 1h30m
    - name: superseded
      match: {categories: [ConfigIssue, InfrastructureIssue], superseded: true}
      action: FailJob
      after: 90s
    - name: broken-config
      match: {categories: [ConfigIssue], othersStarted: false}
      action: FailJob
    - name: rest
      action: Report
      after: 2d
