# Every category and cause. The folder gives the namespace.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata: {name: causes}
spec:
  rules:
    - name: configissue
      match:
        categories: [ConfigIssue]
        causes: [InvalidImageName, ErrImageNeverPull, ImageNotFound, ImagePullDenied, MissingSecret,
          MissingConfigMap, MissingKey, MissingVolumeClaim, InvalidVolume, InvalidContainerConfig, BadCommand,
          PodRejected]
      action: Report
      after: 1m
    - name: infrastructureissue
      match:
        categories: [InfrastructureIssue]
        causes: [RegistryUnavailable, VolumeUnavailable, SandboxFailed, RuntimeFailure, AdmissionUnavailable]
      action: Report
      after: 1m
    - name: containerfailure
      match:
        categories: [ContainerFailure]
        causes: [ExitCode, OOMKilled, StorageLimitExceeded]
      action: Report
      after: 1m
    - name: disruption
      match:
        categories: [Disruption]
        causes: [Evicted, Preempted, NodeShutdown, NodeRejected, GangTimeout]
      action: Report
      after: 1m
    - name: waiting
      match:
        categories: [Waiting]
        causes: [Unschedulable, Gated, Queued, QuotaExceeded]
      action: Report
      after: 1m
    - name: unknown
      match:
        categories: [Unknown]
      action: Report
      after: 1m
