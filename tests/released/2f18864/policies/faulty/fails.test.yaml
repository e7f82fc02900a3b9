rules: [warns.yaml]
tests:
  - name: too early
    given: {cause: MissingSecret}
    expect: {action: FailJob}
