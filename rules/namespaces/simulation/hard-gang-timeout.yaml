# An example for the namespace `simulation`: a hard gang timeout. Members that have a node hold it while the rest
# wait, so after half an hour the whole gang is ended.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: hard-gang-timeout
  namespace: simulation
spec:
  rules:
    # Outside a gang FailGang fails the pod's Job, so the selector keeps the rule to pod groups.
    - name: gang-waits-too-long
      match:
        categories: [Waiting]
        selector:
          matchExpressions:
            - {key: scheduling.x-k8s.io/pod-group, operator: Exists}
      action: FailGang
      after: 30m
      hint: Ask for fewer or smaller pods, or submit the gang again later.
