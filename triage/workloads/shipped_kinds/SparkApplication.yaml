# The Spark operator 2.5. The application fails with its driver. Any change to its spec would submit it again.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  resource: sparkapplications
  via: [{apiVersion: v1, kind: Pod, resource: pods}]
  roleLabel: spark-role
  suspend:
    spec: {suspend: true}
  finished: {field: status.applicationState.state, values: [COMPLETED, FAILED]}
