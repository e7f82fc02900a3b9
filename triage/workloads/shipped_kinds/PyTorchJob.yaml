# Kubeflow's training operator 1.9. At the deadline it fails the job and deletes its pods, whatever cleanPodPolicy says.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  resource: pytorchjobs
  roleLabel: training.kubeflow.org/replica-type
  replacesPods: true
  end:
    spec: {runPolicy: {activeDeadlineSeconds: 1}}
  suspend:
    spec: {runPolicy: {suspend: true}}
  finished: {conditions: [Succeeded, Failed]}
