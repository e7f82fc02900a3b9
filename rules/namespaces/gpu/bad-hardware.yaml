# An example for the namespace `gpu`: run a Job again on another node when its program blames the hardware.
# The error must reach the termination message, so give the container `terminationMessagePolicy: FallbackToLogsOnError`.
# The Job must also outlast the exit: see "Exits that mean bad hardware" in docs/retry-and-suspend.md.
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: bad-hardware
  namespace: gpu
spec:
  rules:
    # "CUDA out of memory", a device-side assert and an illegal memory access are the program's own, and are not here.
    - name: gpu-or-fabric
      match:
        categories: [ContainerFailure]
        message: &hardware "uncorrectable (ECC|NVLink) error|CUDA.* busy or unavailable|ncclSystemError|ncclUnhandledCudaError"
      action: Retry
      retries: 2

    # This decides once the retries are used, or where the Job cannot be retried.
    - name: not-retried
      match:
        categories: [ContainerFailure]
        message: *hardware
      action: Report
      hint: If this error follows the Job from node to node, check the image's CUDA and NCCL versions.
