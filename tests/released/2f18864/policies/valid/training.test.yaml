# Every field of a file of cases, of `given` and of `expect`, and every outcome.
rules: [training.yaml, cluster.yaml, exported.json]
namespace: ml
tests:
  - name: a label opts out
    given: {exitCode: 42, labels: {debug: "true"}}
    expect: {rule: training/debugging, action: Skip, outcome: skip}
  - name: the skip annotation opts out
    given: {exitCode: 42, annotations: {podtriage.io/skip: "true"}}
    expect: {action: Skip, outcome: skip}
  - name: the abort annotation needs no rule
    given: {exitCode: 7, annotations: {podtriage.io/abort-on-exit-codes: "5-9,11"}}
    expect: {rule: annotation/abort-on-exit-codes, action: FailJob}
  - name: the abort annotation for one container
    given: {exitCode: 7, container: loader, annotations: {abort-on-exit-codes.podtriage.io/loader: "7"}}
    expect: {action: FailJob}
  - name: an Audit rule leaves the match to the next
    given: {cause: MissingKey}
    after: 5m
    expect: {rule: training/broken-config, action: FailJob}
  - name: a code in a range
    given: {cause: ExitCode, exitCode: 70, containerType: main}
    expect: {rule: training/bad-input, action: FailJob, effect: FailJob, outcome: end, cause: ExitCode}
  - name: a sidecar that the rule names
    given: {exitCode: 43, container: proxy, containerType: sidecar}
    expect: {rule: training/bad-input, action: FailJob}
  - name: an init container that it does not
    given: {exitCode: 42, container: setup, containerType: init}
    after: 2d
    expect: {rule: training/rest, action: Report, outcome: report}
  - name: a pod with no Job
    given: {exitCode: 42, owners: [], restartPolicy: OnFailure}
    expect: {action: FailJob, effect: FailPod}
  - name: a Deployment is protected
    given: {exitCode: 42, owners: [Deployment], restartPolicy: Always}
    expect: {rule: training/bad-input, action: None, effect: None, outcome: protected}
  - name: restarts and failed pods add up
    given: {exitCode: 2, restarts: 2, failedPods: 1}
    expect: {rule: training/crash-loop, action: FailPod}
  - name: too few failures
    given: {exitCode: 2, restarts: 2}
    expect: {rule: training/rest, action: None}
  - name: a termination message, a request and an owner
    given:
      exitCode: 1
      message: "CUDA error: device-side assert"
      requests: [nvidia.com/gpu]
      owners: [JobSet, TrainJob]
      restartPolicy: Never
    expect: {rule: training/cuda, action: FailJobSet, effect: FailJobSet}
  - name: a gang by the rule's label
    given: {cause: InvalidImageName, labels: {run: one, tier: batch}}
    expect: {rule: training/sweep, action: FailGang, effect: FailGang}
  - name: a gang by its scheduler's label
    given: {cause: InvalidImageName, labels: {scheduling.x-k8s.io/pod-group: one}}
    expect: {rule: training/gang, action: FailGang, effect: FailGang}
  - name: no gang
    given: {cause: InvalidImageName}
    expect: {rule: training/gang, action: FailGang, effect: FailJob}
  - name: a mount, too early
    given: {cause: MissingSecret, reason: FailedMount}
    after: 89m
    expect: {rule: training/mounts, action: None}
  - name: a mount, on time
    given: {cause: MissingSecret, reason: FailedMount}
    after: 1h30m
    expect: {rule: training/mounts, action: FailPod}
  - name: a corrected CronJob
    given: {cause: RegistryUnavailable, owners: [CronJob], superseded: true}
    after: 90s
    expect: {rule: training/superseded, action: FailJob}
  - name: the default wait is not over
    given: {cause: ImageNotFound}
    after: 4m59s
    expect: {rule: training/broken-config, action: None}
  - name: the default wait is over
    given: {cause: ImageNotFound}
    after: 5m
    expect: {rule: training/broken-config, action: FailJob}
  - name: another pod has started
    given: {cause: ImageNotFound, othersStarted: true}
    after: 5m
    expect: {rule: training/rest, action: None}
  - name: nothing opts out of a mandatory policy
    given: {cause: MissingSecret, namespaceLabels: {gpus: shared}, annotations: {podtriage.io/skip: "true"}}
    after: 2m
    expect: {rule: gpus/idle, action: FailJob}
  - name: a rule made by a merge
    given: {cause: SandboxFailed, namespaceLabels: {gpus: shared}}
    after: 2m
    expect: {rule: gpus/outage, action: FailJob}
  - name: a pause
    given: {exitCode: 42, namespaceLabels: {frozen: "true"}}
    expect: {rule: training/bad-input, action: None, outcome: held}
  - name: an Audit policy
    given: {cause: Evicted, namespace: other}
    expect: {rule: trial/evictions, action: None, outcome: audit}
  - name: a policy reaches only its namespace
    given: {exitCode: 42, namespace: other}
    expect: {rule: None, action: None, outcome: none}
  - name: a policy as kubectl exports it
    given: {cause: OOMKilled, namespace: research}
    expect: {rule: exported/memory, action: FailJob}
  - name: a dump
    given: {dump: ../../objects/workloads.json, object: job/clock, cause: MissingSecret}
    after: 5m
    expect: {rule: training/broken-config, action: FailJob, cause: MissingSecret}
