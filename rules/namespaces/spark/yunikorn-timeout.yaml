# An example for the namespace `spark`, where YuniKorn keeps the time (gangSchedulingStyle=Hard). It fails the pods
# of a gang that does not fit, and their Job would make new ones and wait all over again.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: yunikorn-timeout
  namespace: spark
spec:
  rules:
    - name: do-not-queue-again
      match: {causes: [GangTimeout]}
      action: FailJob
