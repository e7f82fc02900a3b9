rules: [bad-hardware.yaml, ../../default.yaml]
tests:
  - name: a GPU with bad memory is left
    given: {exitCode: 1, message: "RuntimeError: CUDA error: uncorrectable ECC error encountered"}
    expect: {rule: bad-hardware/gpu-or-fabric, action: Retry}

  - name: so is a node whose network device fails
    given: {exitCode: 1, message: "ncclSystemError: System call or external library call failed", retries: 1}
    expect: {rule: bad-hardware/gpu-or-fabric, action: Retry}

  - name: after two retries the next rule decides
    given: {exitCode: 1, message: "RuntimeError: CUDA error: uncorrectable ECC error encountered", retries: 2}
    expect: {rule: bad-hardware/not-retried, action: Report}

  - name: and so it does for a pod that no owner would make again
    given:
      exitCode: 1
      message: "RuntimeError: CUDA error: uncorrectable ECC error encountered"
      restartPolicy: OnFailure
      owners: []
    expect: {rule: bad-hardware/not-retried, action: Report}

  - name: a model that is too large would be so on every node
    given: {exitCode: 1, message: "torch.OutOfMemoryError: CUDA out of memory."}
    expect: {action: None}
