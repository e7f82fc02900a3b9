# Volcano 1.15. Terminating is the phase that its own TerminateJob command sets. It then deletes the active pods.
# A suspended job comes to rest in Aborted, which is listed as finished so that it is left alone.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  resource: jobs
  roleLabel: volcano.sh/task-spec
  replacesPods: true
  end:
    status: {state: {phase: Terminating}}
  suspend:
    status: {state: {phase: Aborting}}
  finished: {field: status.state.phase, values: [Aborted, Completing, Completed, Failed, Terminated]}
