# With no `rules` and no `namespace`, the folder gives both.
tests:
  - name: InvalidImageName
    given: {cause: InvalidImageName}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: ErrImageNeverPull
    given: {cause: ErrImageNeverPull}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: ImageNotFound
    given: {cause: ImageNotFound}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: ImagePullDenied
    given: {cause: ImagePullDenied}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: MissingSecret
    given: {cause: MissingSecret}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: MissingConfigMap
    given: {cause: MissingConfigMap}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: MissingKey
    given: {cause: MissingKey}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: MissingVolumeClaim
    given: {cause: MissingVolumeClaim}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: InvalidVolume
    given: {cause: InvalidVolume}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: InvalidContainerConfig
    given: {cause: InvalidContainerConfig}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: BadCommand
    given: {cause: BadCommand}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: PodRejected
    given: {cause: PodRejected}
    after: 1m
    expect: {rule: causes/configissue, action: Report}
  - name: RegistryUnavailable
    given: {cause: RegistryUnavailable}
    after: 1m
    expect: {rule: causes/infrastructureissue, action: Report}
  - name: VolumeUnavailable
    given: {cause: VolumeUnavailable}
    after: 1m
    expect: {rule: causes/infrastructureissue, action: Report}
  - name: SandboxFailed
    given: {cause: SandboxFailed}
    after: 1m
    expect: {rule: causes/infrastructureissue, action: Report}
  - name: RuntimeFailure
    given: {cause: RuntimeFailure}
    after: 1m
    expect: {rule: causes/infrastructureissue, action: Report}
  - name: AdmissionUnavailable
    given: {cause: AdmissionUnavailable}
    after: 1m
    expect: {rule: causes/infrastructureissue, action: Report}
  - name: ExitCode
    given: {cause: ExitCode, exitCode: 1}
    after: 1m
    expect: {rule: causes/containerfailure, action: Report}
  - name: OOMKilled
    given: {cause: OOMKilled}
    after: 1m
    expect: {rule: causes/containerfailure, action: Report}
  - name: StorageLimitExceeded
    given: {cause: StorageLimitExceeded}
    after: 1m
    expect: {rule: causes/containerfailure, action: Report}
  - name: Evicted
    given: {cause: Evicted}
    after: 1m
    expect: {rule: causes/disruption, action: Report}
  - name: Preempted
    given: {cause: Preempted}
    after: 1m
    expect: {rule: causes/disruption, action: Report}
  - name: NodeShutdown
    given: {cause: NodeShutdown}
    after: 1m
    expect: {rule: causes/disruption, action: Report}
  - name: NodeRejected
    given: {cause: NodeRejected}
    after: 1m
    expect: {rule: causes/disruption, action: Report}
  - name: GangTimeout
    given: {cause: GangTimeout}
    after: 1m
    expect: {rule: causes/disruption, action: Report}
  - name: Unschedulable
    given: {cause: Unschedulable}
    after: 1m
    expect: {rule: causes/waiting, action: Report}
  - name: Gated
    given: {cause: Gated}
    after: 1m
    expect: {rule: causes/waiting, action: Report}
  - name: Queued
    given: {cause: Queued}
    after: 1m
    expect: {rule: causes/waiting, action: Report}
  - name: QuotaExceeded
    given: {cause: QuotaExceeded}
    after: 1m
    expect: {rule: causes/waiting, action: Report}
  - name: Unknown
    given: {cause: Unknown}
    after: 1m
    expect: {rule: causes/unknown, action: Report}
