tests:
  - name: a gang may wait half an hour
    given: &gang {cause: Unschedulable, labels: {scheduling.x-k8s.io/pod-group: run-1}}
    after: 29m
    expect: {rule: hard-gang-timeout/gang-waits-too-long, action: None}

  - name: then all of it is ended
    given: *gang
    after: 30m
    expect: {rule: hard-gang-timeout/gang-waits-too-long, action: FailGang, effect: FailGang}

  - name: a pod outside a gang may wait for ever
    given: {cause: Unschedulable}
    after: 1d
    expect: {rule: None, action: None}
