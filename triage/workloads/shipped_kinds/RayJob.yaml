# KubeRay 1.7. The deadline fails the RayJob. The other fields make KubeRay delete its cluster then, logs included.
apiVersion: podtriage.io/v1alpha1
kind: WorkloadKind
spec:
  apiVersion: ray.io/v1
  kind: RayJob
  resource: rayjobs
  via: [{apiVersion: ray.io/v1, kind: RayCluster, resource: rayclusters}]
  roleLabel: ray.io/node-type
  replacesPods: true
  end:
    spec: {activeDeadlineSeconds: 1, shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 0, deletionStrategy: null}
  suspend:
    spec: {suspend: true}
  suspendIf:
    spec: {shutdownAfterJobFinishes: true} # KubeRay takes any other RayJob that is suspended for invalid
  finished: {field: status.jobDeploymentStatus, values: [Complete, Failed, ValidationFailed]}
