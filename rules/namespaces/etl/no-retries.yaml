# An example for the namespace `etl`: abort on any non-zero exit, but retry evictions, preemptions and shutdowns.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: no-retries
  namespace: etl
spec:
  rules:
    # A container that was stopped from outside is a Disruption whatever its exit code, so the rule below never
    # sees it. This one keeps the cluster's policies from acting on it either.
    - name: retry-disruptions
      match: {categories: [Disruption]}
      action: Skip

    - name: any-exit
      match:
        exitCodes: {operator: NotIn, values: [0]}
      action: FailJob
      hint: These jobs are not safe to run twice. Check what was written before you submit it again.
