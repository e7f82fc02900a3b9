"""How long after its rule's `after` each kind of ConfigIssue is ended, on a real kubelet under the default policy."""

import statistics
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import yaml

from testcluster import workloads as w
from testcluster.api import Json, condition
from testcluster.cluster import Cluster
from testcluster.controller import Controller
from testcluster.namespace import Namespace
from testcluster.registry import Registry
from testcluster.waiting import wait_for

DEFAULT_POLICY = Path(__file__).parents[1] / "rules" / "default.yaml"
JOBS_PER_ROW = 3
AFTER, PATIENCE = 300, 360

Row = tuple[str, str, Json]  # the cause, the case, and the pod's spec


def lateness(cluster: Cluster) -> None:
    """From a Job's creation until it is Failed, less `after`. All rows run side by side, for eleven minutes."""
    namespace = Namespace.fresh(cluster.api, "lateness")
    with Registry() as registry, tempfile.TemporaryDirectory() as folder:
        running = Controller(Path(folder), cluster.kubeconfig)
        running.set_rules(yaml.safe_load(DEFAULT_POLICY.read_bytes())["spec"]["rules"])
        running.start()
        rows = _rows(registry)
        for repeat in range(JOBS_PER_ROW):
            for number, (_, _, spec) in enumerate(rows):
                namespace.create(w.job(f"row-{number}-{repeat}", spec))
                time.sleep(0.3)  # or the pods' slow starts would count as lateness
        with suppress(AssertionError):  # the table shows what has not ended
            wait_for(
                "every Job to fail",
                lambda: all(condition(job, "Failed") for job in namespace.list("Job")),
                AFTER + PATIENCE,
                interval=5,
            )
        running.stop()
    _print_table(namespace, rows)


def _rows(registry: Registry) -> list[Row]:
    not_found, denied = w.succeeds(registry.fail("absent", 404)), w.succeeds(registry.fail("private", 401))
    always = w.always_pulling(w.missing_secret(), registry.serve("public"))
    throttled, pull_secret = w.with_missing_pull_secret, "throttled by a missing pull Secret"
    return [
        ("InvalidImageName", "", w.invalid_image()),
        ("ErrImageNeverPull", "", w.never_pull()),
        ("ErrImageNeverPull", pull_secret, throttled(w.never_pull())),
        ("ImageNotFound", "", not_found),
        ("ImageNotFound", "two containers", w.beside(not_found, w.succeeds(registry.fail("other", 404)))),
        ("ImageNotFound", "a second container lacks a Secret", w.beside(not_found, w.missing_secret())),
        ("ImagePullDenied", pull_secret, throttled(denied)),
        ("MissingSecret", "", w.missing_secret()),
        ("MissingSecret", "two containers", w.beside(w.missing_secret(), w.missing_secret("other"))),
        ("MissingSecret", pull_secret, throttled(w.missing_secret())),
        ("MissingSecret", "pulls always", always),
        ("MissingSecret", f"pulls always, {pull_secret}", throttled(always)),
        ("MissingSecret", "throttled by four volumes", _mounting(*({"secret": {"secretName": s}} for s in "abcd"))),
        ("MissingConfigMap", "", w.missing_config_map()),
        ("MissingKey", "", w.missing_key()),
        ("MissingVolumeClaim", "", _mounting({"persistentVolumeClaim": {"claimName": "absent"}})),
        ("InvalidVolume", "", _mounting({"hostPath": {"path": "/absent", "type": "Directory"}})),
        ("InvalidContainerConfig", "", w.run_as_non_root()),
        ("BadCommand", "", w.bad_command()),
        ("BadCommand", "restarted in place", w.bad_command() | {"restartPolicy": "OnFailure"}),
        ("PodRejected", "", w.succeeds() | {"serviceAccountName": "absent"}),
    ]


def _mounting(*sources: Json) -> Json:
    volumes = [{"name": f"volume-{number}", **source} for number, source in enumerate(sources)]
    mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
    return w.pod_spec(w.container(volumeMounts=mounts), volumes=volumes)


def _print_table(namespace: Namespace, rows: list[Row]) -> None:
    print("| Cause | Case | Seconds past `after`, for each Job |\n|---|---|---|")
    every: list[float] = []
    for number, (cause, case, _) in enumerate(rows):
        jobs = [namespace.get("Job", f"row-{number}-{repeat}") for repeat in range(JOBS_PER_ROW)]
        results = sorted(_lateness(namespace, job, 0 if cause == "InvalidImageName" else AFTER) for job in jobs)
        every += (seconds for seconds, _ in results)
        print(f"| `{cause}` | {case} | {', '.join(text for _, text in results)} |")
    print(f"Median of {len(every)} Jobs: {statistics.median(every):.0f} s")


def _lateness(namespace: Namespace, job: Json, after: int) -> tuple[float, str]:
    """The seconds, which are infinite for a Job that we have not ended, and what the table says."""
    failed = condition(job, "Failed")
    if failed is None or "podtriage.io/verdict" not in job["metadata"].get("annotations", {}):
        told = any(
            "proven" in each["message"] for each in namespace.events(job["metadata"]["name"], reason="TriageHeld")
        )
        return float("inf"), failed["reason"] if failed else "unproven" if told else "not ended"
    created, ended = map(datetime.fromisoformat, (job["metadata"]["creationTimestamp"], failed["lastTransitionTime"]))
    seconds = (ended - created).total_seconds() - after
    return seconds, f"{seconds:.0f}"
