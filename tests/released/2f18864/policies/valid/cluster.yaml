# The fields of a ClusterTriagePolicy, as several documents.
apiVersion: podtriage.io/v1alpha1
kind: ClusterTriagePolicy
metadata: {name: gpus}
spec:
  mandatory: yes
  namespaceSelector:
    matchLabels: {gpus: shared}
    matchExpressions:
      - {key: exempt, operator: DoesNotExist}
  rules:
    - &idle
      name: idle
      match: {categories: [ConfigIssue]}
      action: FailJob
      after: 2m
    - <<: *idle
      name: outage
      match: {categories: [InfrastructureIssue]}
---
apiVersion: podtriage.io/v1alpha1
kind: ClusterTriagePolicy
metadata: {name: pause}
spec:
  paused: true
  namespaceSelector: {matchLabels: {frozen: "true"}}
  rules: []
---
apiVersion: podtriage.io/v1alpha1
kind: ClusterTriagePolicy
metadata: {name: trial}
spec:
  mode: Audit
  rules:
    - name: evictions
      match: {categories: [Disruption]}
      action: FailJob
