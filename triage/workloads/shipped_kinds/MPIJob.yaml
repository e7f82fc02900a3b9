# The MPI operator 0.8. No patch ends this MPIJob, but it fails with its launcher Job, and takes that Job's reason.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  resource: mpijobs
  roleLabel: training.kubeflow.org/job-role
  suspend:
    spec: {runPolicy: {suspend: true}}
  finished: {conditions: [Succeeded, Failed]}
---
# Kubeflow's training operator 1.9 has an MPIJob of its own, whose launcher is a pod.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: kubeflow.org/v1
  kind: MPIJob
  resource: mpijobs
  roleLabel: training.kubeflow.org/replica-type
  replacesPods: true
  end:
    spec: {runPolicy: {activeDeadlineSeconds: 1}}
  suspend:
    spec: {runPolicy: {suspend: true}}
  finished: {conditions: [Succeeded, Failed]}
