"""The objects that the benchmarks load: a training pod as a real cluster would hold it, and its Job and events."""

from datetime import UTC, datetime

from testcluster.api import Json

IMAGE = "localhost/ml/trainer:2.14.0"
BAD_IMAGE = "localhost/ml/Trainer:2.14.0"
RUNNING = {"running": {"startedAt": "2026-01-01T00:00:05Z"}}
NO_SECRET = {"waiting": {"reason": "CreateContainerConfigError", "message": 'secret "db" not found'}}
BAD_NAME = {"waiting": {"reason": "InvalidImageName", "message": f'Failed to apply default image tag "{BAD_IMAGE}"'}}
CREATING = {"waiting": {"reason": "ContainerCreating"}}
SUCCEEDED = {"terminated": {"exitCode": 0, "reason": "Completed"}}
CRASHED = {"terminated": {"exitCode": 1, "reason": "Error"}}


def stamp() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def template(image: str = IMAGE) -> Json:
    container = {
        "name": "main",
        "image": image,
        "command": ["python", "-m", "trainer", "--config", "/etc/trainer/config.yaml"],
        "env": [{"name": f"TRAINER_SETTING_{number}", "value": f"value-of-setting-{number}"} for number in range(4)],
        "resources": {"requests": {"cpu": "4", "memory": "16Gi"}, "limits": {"nvidia.com/gpu": "1"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/trainer"}, {"name": "scratch", "mountPath": "/scratch"}],
    }
    return {
        "metadata": {
            "labels": {"app.kubernetes.io/name": "trainer", "team": "ranking", "experiment": "sweep-2026-01"},
            "annotations": {"example.com/commit": "0123456789abcdef0123456789abcdef01234567"},
        },
        "spec": {
            "nodeName": "node-1",
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": "trainer"}}, {"name": "scratch", "emptyDir": {}}],
        },
    }


def pod(name: str) -> Json:
    body = template()
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **body["metadata"]}, "spec": body["spec"]}


def job(name: str, image: str = IMAGE) -> Json:
    spec = {"completions": 1, "template": template(image)}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def pod_status(state: Json) -> Json:
    ready, now = "running" in state, stamp()
    phase = {"running": "Running", "waiting": "Pending"}.get(next(iter(state)))
    types = {"PodReadyToStartContainers": True, "Initialized": True, "Ready": ready, "ContainersReady": ready}
    container = {"name": "main", "image": IMAGE, "imageID": f"{IMAGE}@sha256:{'ab' * 32}", "restartCount": 0}
    return {
        "phase": phase or ("Succeeded" if state == SUCCEEDED else "Failed"),
        "startTime": now,
        "hostIP": "192.0.2.1",
        "podIP": "198.51.100.7",
        "conditions": [
            {"type": type_, "status": str(holds), "lastTransitionTime": now}
            for type_, holds in (types | {"PodScheduled": True}).items()
        ],
        "containerStatuses": [container | {"containerID": f"containerd://{'cd' * 32}", "ready": ready, "state": state}],
    }


def event(about: Json, reason: str, message: str) -> Json:
    metadata = about["metadata"]
    involved = {"kind": "Pod", "fieldPath": "spec.containers{main}"}
    return {
        "metadata": {"name": f"{metadata['name']}.{reason}", "namespace": metadata["namespace"]},
        "involvedObject": involved | {key: metadata[key] for key in ("name", "namespace", "uid")},
        "reason": reason,
        "message": message,
        "count": 1,
        "firstTimestamp": stamp(),
        "lastTimestamp": stamp(),
    }
