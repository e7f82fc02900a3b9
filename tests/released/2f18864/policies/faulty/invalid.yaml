apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata: {name: invalid, namespace: ml}
spec:
  rules:
    - name: misspelt
      match: {cause: [MissingSecret]}
      action: Report
    - name: no-unit
      match: {causes: [MissingSecret]}
      action: FailJob
      after: 5
