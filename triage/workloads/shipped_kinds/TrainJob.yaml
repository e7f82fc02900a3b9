# Kubeflow Trainer 2.3. A TrainJob fails when its JobSet does.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  resource: trainjobs
  via: [{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, resource: jobsets}]
  suspend:
    spec: {suspend: true}
  finished: {conditions: [Complete, Failed]}
