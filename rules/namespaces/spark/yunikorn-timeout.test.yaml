tests:
  - name: a gang that timed out does not queue again
    given: {cause: GangTimeout}
    expect: {rule: yunikorn-timeout/do-not-queue-again, action: FailJob}

  - name: one that still waits is left to YuniKorn
    given: {cause: Queued}
    after: 1d
    expect: {rule: None, action: None}
