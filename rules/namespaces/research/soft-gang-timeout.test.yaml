tests:
  - name: a gang may wait half an hour unremarked
    given: &gang {cause: Unschedulable, labels: {scheduling.x-k8s.io/pod-group: run-1}}
    after: 29m
    expect: {rule: soft-gang-timeout/gang-still-waits, action: None}

  - name: then its owner is told, and nothing is ended
    given: *gang
    after: 30m
    expect: {rule: soft-gang-timeout/gang-still-waits, action: Report, effect: None}

  - name: a pod outside a gang is not reported
    given: {cause: Unschedulable}
    after: 1d
    expect: {rule: None, action: None}
