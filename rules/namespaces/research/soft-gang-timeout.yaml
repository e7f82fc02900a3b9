# An example for the namespace `research`: a soft gang timeout. The owner is told, and the gang keeps its place.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: soft-gang-timeout
  namespace: research
spec:
  rules:
    - name: gang-still-waits
      match:
        categories: [Waiting]
        selector:
          matchExpressions:
            - {key: scheduling.x-k8s.io/pod-group, operator: Exists}
      action: Report
      after: 30m
      hint: The gang keeps waiting. It may start sooner with fewer or smaller pods.
