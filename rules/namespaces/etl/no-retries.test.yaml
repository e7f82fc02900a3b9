rules: [no-retries.yaml, ../../default.yaml]
tests:
  - name: any exit fails the Job at once
    given: {exitCode: 1}
    expect: {rule: no-retries/any-exit, action: FailJob}

  - name: even one from running out of memory
    given: {cause: OOMKilled}
    expect: {rule: no-retries/any-exit, action: FailJob}

  - name: an evicted pod is retried
    given: {cause: Evicted}
    expect: {rule: no-retries/retry-disruptions, action: Skip}

  - name: so is a preempted one
    given: {cause: Preempted}
    expect: {rule: no-retries/retry-disruptions, action: Skip}

  - name: the cluster's rules still cover broken configuration
    given: {cause: MissingConfigMap}
    after: 5m
    expect: {rule: default/broken-config, action: FailJob}
