# An example for a team that trains models in the namespace `ml`.
# A file under namespaces/<name>/ can speak for that namespace only.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: training
  namespace: ml
spec:
  rules:
    # The training convention: a program that exits with 1 to 127 has said that it cannot go on.
    - name: permanent-exit
      match:
        exitCodes: {operator: In, values: ["1-127"]}
      action: FailJob

    # 128 and above mean a signal, such as running out of memory. The Job's own backoffLimit retries those.
    - name: retry-signals
      match:
        exitCodes: {operator: In, values: ["128-255"]}
      action: Skip

    # Idle GPUs are dear, so these wait less than the cluster's default.
    - name: gpus-held
      match: {categories: [ConfigIssue], requests: [nvidia.com/gpu], othersStarted: false}
      action: FailJob
      after: 2m
