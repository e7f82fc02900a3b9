rules: [training.yaml, ../../default.yaml]
tests:
  - name: a program that gives up fails the Job at once
    given: {exitCode: 127}
    expect: {rule: training/permanent-exit, action: FailJob}

  - name: a signal is left to the Job's retries
    given: {exitCode: 128}
    expect: {rule: training/retry-signals, action: Skip}

  - name: so is running out of memory
    given: {cause: OOMKilled}
    expect: {rule: training/retry-signals, action: Skip}

  - name: a sidecar's exit is not the program's
    given: {exitCode: 1, container: proxy, containerType: sidecar}
    after: 1h
    expect: {rule: None, action: None}

  - name: a pod that holds a GPU gets two minutes
    given: {cause: MissingSecret, requests: [nvidia.com/gpu]}
    after: 2m
    expect: {rule: training/gpus-held, action: FailJob}

  - name: one without gets the cluster's five
    given: {cause: MissingSecret}
    after: 2m
    expect: {rule: default/broken-config, action: None}

  - name: other namespaces are out of reach
    given: {exitCode: 1, namespace: web}
    after: 1h
    expect: {rule: None, action: None}
