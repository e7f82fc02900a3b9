"""Builders for workloads, and named pod specs that each fail, or work, in one way.

Every call returns a new dict, which a test may edit. The container is named `main`, the init container `init`.
"""

from copy import deepcopy
from typing import Any

from testcluster.api import Json

BUSYBOX = "localhost/busybox:1"
UNTIL_STOPPED = "trap 'exit 143' TERM; sleep 86400 & wait"  # process 1 ignores a signal that it has no handler for


def container(script: str = UNTIL_STOPPED, *, name: str = "main", image: str = BUSYBOX, **fields: Any) -> Json:
    return {"name": name, "image": image, "command": ["sh", "-c", script], **fields}


def pod_spec(*containers: Json, **fields: Any) -> Json:
    return {"restartPolicy": "Never", "terminationGracePeriodSeconds": 2, "containers": list(containers), **fields}


def pod(
    name: str,
    spec: Json,
    *,
    annotations: dict[str, str] | None = None,
    labels: dict[str, str] | None = None,
    **spec_fields: Any,
) -> Json:
    metadata = {"name": name, "annotations": dict(annotations or {}), "labels": dict(labels or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**deepcopy(spec), **spec_fields}}


def job(
    name: str,
    spec: Json,
    *,
    restart_policy: str | None = None,
    annotations: dict[str, str] | None = None,
    labels: dict[str, str] | None = None,
    **job_fields: Any,
) -> Json:
    """Annotations and labels go on the pods. Other keywords, such as `backoffLimit`, go into the Job's spec."""
    template = {
        "metadata": {"annotations": dict(annotations or {}), "labels": dict(labels or {})},
        "spec": {**deepcopy(spec), "restartPolicy": restart_policy or spec.get("restartPolicy", "Never")},
    }
    body = {"template": template, **job_fields}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": body}


def cron_job(name: str, spec: Json, *, schedule: str = "* * * * *", **cron_fields: Any) -> Json:
    body = {"schedule": schedule, "jobTemplate": {"spec": job(name, spec)["spec"]}, **cron_fields}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}, "spec": body}


def deployment(name: str, spec: Json) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": {**deepcopy(spec), "restartPolicy": "Always"}}
    body = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body}


def secret(name: str = "credentials", data: dict[str, str] | None = None) -> Json:
    """By default, the Secret that `missing_secret` and `missing_secret_volume` wait for."""
    values = {"token": "value"} if data is None else data
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def config_map(name: str = "settings", data: dict[str, str] | None = None) -> Json:
    """By default, the ConfigMap that `missing_config_map` and `missing_config_map_volume` wait for."""
    values = {"level": "value"} if data is None else data
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": values}


def healthy(image: str = BUSYBOX) -> Json:
    """Runs until it is stopped."""
    return pod_spec(container(image=image))


def succeeds(image: str = BUSYBOX) -> Json:
    return pod_spec(container(_exit_script(0), image=image))


def exits(code: int) -> Json:
    """Prints `exiting with CODE`, then does."""
    return pod_spec(container(_exit_script(code)))


def init_exits(code: int) -> Json:
    return pod_spec(container(_exit_script(0)), initContainers=[container(_exit_script(code), name="init")])


def invalid_image(image: str = "localhost/Trainer:v1") -> Json:
    return succeeds(image)


def never_pull(image: str = "localhost/absent:1") -> Json:
    return _blocked(image=image, imagePullPolicy="Never")


def missing_secret(name: str = "credentials", key: str = "token") -> Json:
    """Like the other `missing_` specs, it succeeds once the object exists."""
    return _blocked(env=[{"name": "VALUE", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}])


def missing_config_map(name: str = "settings", key: str = "level") -> Json:
    return _blocked(env=[{"name": "VALUE", "valueFrom": {"configMapKeyRef": {"name": name, "key": key}}}])


def missing_key(key: str = "absent") -> Json:
    """Asks for a key of the ConfigMap that every namespace has, so it needs no set-up."""
    return missing_config_map("kube-root-ca.crt", key)


def missing_secret_volume(name: str = "credentials") -> Json:
    return _mounting({"secret": {"secretName": name}})


def missing_config_map_volume(name: str = "settings") -> Json:
    return _mounting({"configMap": {"name": name}})


def run_as_non_root() -> Json:
    """Forbids root, which is the image's user."""
    return _blocked(securityContext={"runAsNonRoot": True})


def bad_command() -> Json:
    return pod_spec({"name": "main", "image": BUSYBOX, "command": ["absent"]})


def beside(first: Json, second: Json) -> Json:
    """One pod with the containers of both specs. The second's is named `second`."""
    return first | {"containers": [*first["containers"], second["containers"][0] | {"name": "second"}]}


def with_missing_pull_secret(spec: Json) -> Json:
    """The kubelet warns of this first in every sync, so that once it is throttled it sends no other warning."""
    return spec | {"imagePullSecrets": [{"name": "absent"}]}


def fails_once(name: str, code: int = 1, then: str = UNTIL_STOPPED) -> Json:
    """Exits with the code the first time that a pod of this `name` runs on the node, and later runs `then`."""
    script = f"if mkdir /seen/{name}; then {_exit_script(code)}; fi; {then}"
    volume = {"name": "seen", "hostPath": {"path": "/run/seen", "type": "DirectoryOrCreate"}}
    return pod_spec(container(script, volumeMounts=[{"name": "seen", "mountPath": "/seen"}]), volumes=[volume])


def always_pulling(spec: Json, image: str) -> Json:
    return spec | {"containers": [spec["containers"][0] | {"image": image, "imagePullPolicy": "Always"}]}


def _exit_script(code: int) -> str:
    return f"echo exiting with {code}; exit {code}"


def _blocked(**container_fields: Any) -> Json:
    return pod_spec(container(_exit_script(0), **container_fields))


def _mounting(source: Json) -> Json:
    return {**_blocked(volumeMounts=[{"name": "data", "mountPath": "/data"}]), "volumes": [{"name": "data", **source}]}
