apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata: {name: warns, namespace: ml}
spec:
  rules:
    - name: hasty
      match: {causes: [MissingSecret]}
      action: FailJob
      after: 10s
