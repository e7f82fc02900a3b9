"""Makes a Job's pods, counts them, and finishes the Job. Pod failure policies and success policies are ignored."""

from testcluster.api import condition
from tests.unit.simulation.builders import owned_by
from tests.unit.simulation.clock import stamp
from tests.unit.simulation.reactions import Component, Switch, new_condition, record_event
from tests.unit.simulation.storage import is_deleting, is_finished

TRACKING = "batch.kubernetes.io/job-tracking"
INDEX = "batch.kubernetes.io/job-completion-index"
_BATCH_SECONDS = 1  # the real controller hears of a pod's change this much later
_RETRY_SECONDS = 10  # after a pod has failed or was refused


class JobController(Component):
    def __init__(self, loop, storage):
        super().__init__(loop, storage)
        self.syncing = Switch()
        self._indexes = {}  # by the Job's UID: those that have succeeded
        self._resting = set()  # the UIDs of Jobs that may not make a pod yet

    def _hear(self, change):
        obj = change.object
        if (change.kind.api_version, change.kind.name) == ("batch/v1", "Job"):
            self._begin((obj["metadata"]["uid"], "job"), self._sync_after, obj, 0.02)
        elif change.kind.name == "Pod" and (job := _job_of(obj)):
            self._begin((job["metadata"]["uid"], "pods"), self._sync_after, job, _BATCH_SECONDS)

    async def _sync_after(self, job, seconds):
        await self.syncing.wait(seconds)
        self._sync_next(job)

    async def _rest(self, job):
        await self.syncing.wait(_RETRY_SECONDS)
        self._resting.discard(job["metadata"]["uid"])
        self._sync_next(job)

    def _sync_next(self, job):
        """Sync once the calling task is over, so that the sync's own writes can start that task again."""
        self._loop.call_later(0.001, self._sync, job)

    def _sync(self, known):
        job = self._storage.current(known)
        if job is None or condition(job, "Complete") or condition(job, "Failed"):
            for pod in self._pods(known):
                self._release(pod)
            return
        job = self._count(job)
        spec, status = job["spec"], job["status"]
        active = [pod for pod in self._pods(job) if not is_finished(pod) and not is_deleting(pod)]
        done = _wanted(job) == 0 and spec.get("parallelism") != 0 and not active
        if target := condition(job, "FailureTarget"):
            self._delete(active)
            if all(is_finished(pod) for pod in self._pods(job)):
                self._set_status(job, conditions=[new_condition("Failed", "True", target["reason"], target["message"])])
        elif status.get("failed", 0) > spec.get("backoffLimit", 6):
            why = ("BackoffLimitExceeded", "Job has reached the specified backoff limit")
            self._set_status(job, conditions=[new_condition("FailureTarget", "True", *why)])
        elif done:
            self._set_status(job, conditions=[new_condition("SuccessCriteriaMet"), new_condition("Complete")])
        elif spec.get("suspend"):
            self._delete([self._release(pod) for pod in active])
            if not condition(job, "Suspended"):
                self._set_status(job, conditions=[new_condition("Suspended", "True", "JobSuspended")])
        else:
            if condition(job, "Suspended"):
                self._set_status(job, startTime=stamp(), conditions=[new_condition("Suspended", "False", "JobResumed")])
            elif "startTime" not in status:
                self._set_status(job, startTime=stamp())
            self._make_pods(job, active)
        active = [pod for pod in self._pods(job) if not is_finished(pod) and not is_deleting(pod)]
        ready = sum(bool(condition(pod, "Ready")) for pod in active)
        terminating = sum(is_deleting(pod) and not is_finished(pod) for pod in self._pods(job))
        self._set_status(job, active=len(active) or None, ready=ready, terminating=terminating or None)

    def _count(self, job):
        """Count each pod that has ended or is being deleted, and take its finalizer off."""
        counts = {key: job["status"].get(key, 0) for key in ("succeeded", "failed")}
        indexes = self._indexes.setdefault(job["metadata"]["uid"], set())
        for pod in self._pods(job):
            if _is_tracked(pod) and (is_finished(pod) or is_deleting(pod)):
                if pod["status"]["phase"] == "Succeeded":
                    counts["succeeded"] += 1
                    indexes |= {_index(pod)} - {None}
                else:
                    counts["failed"] += 1
                    self._pause(job)
                self._release(pod)
        completed = ",".join(map(str, sorted(indexes)))
        self._set_status(
            job, **{key: value or None for key, value in (counts | {"completedIndexes": completed}).items()}
        )
        return self._storage.current(job)

    def _make_pods(self, job, active):
        metadata, template = job["metadata"], job["spec"]["template"]
        if metadata["uid"] in self._resting or is_deleting(job):
            return
        account = template["spec"].get("serviceAccountName")
        if account and not self._storage.find("ServiceAccount", metadata["namespace"], account):
            why = f'service account {metadata["namespace"]}/{account}: serviceaccount "{account}" not found'
            message = f'Error creating: pods "{metadata["name"]}-" is forbidden: error looking up {why}'
            record_event(self._storage, job, "FailedCreate", message)
            self._pause(job)
            return
        taken = self._indexes[metadata["uid"]] | {_index(pod) for pod in active}
        free = (index for index in range(job["spec"].get("completions", 0)) if index not in taken)
        for _ in range(_wanted(job) - len(active)):
            index = next(free) if job["spec"].get("completionMode") == "Indexed" else None
            pod = self._storage.create(_pod_for(job, index), metadata["namespace"])
            message = f"Created pod: {pod['metadata']['name']}"
            record_event(self._storage, job, "SuccessfulCreate", message, type_="Normal")

    def _pause(self, job):
        self._resting.add(job["metadata"]["uid"])
        self._begin((job["metadata"]["uid"], "rest"), self._rest, job)

    def _pods(self, job):
        metadata = job["metadata"]
        pods = self._storage.list("Pod", metadata["namespace"])
        return [pod for pod in pods if (owner := _job_of(pod)) and owner["metadata"]["uid"] == metadata["uid"]]

    def _release(self, pod):
        return self._storage.patch(*self._storage.address(pod), {"metadata": {"finalizers": None}})

    def _delete(self, pods):
        for pod in pods:
            self._storage.delete(*self._storage.address(pod))


def _wanted(job):
    """How many pods should be active."""
    spec, succeeded = job["spec"], job["status"].get("succeeded", 0)
    if "completions" in spec:
        return max(0, min(spec.get("parallelism", 1), spec["completions"] - succeeded))
    return 0 if succeeded else spec.get("parallelism", 1)


def _pod_for(job, index):
    name, uid, template = job["metadata"]["name"], job["metadata"]["uid"], job["spec"]["template"]
    own = {"batch.kubernetes.io/job-name": name, "job-name": name, "batch.kubernetes.io/controller-uid": uid}
    numbered = {} if index is None else {INDEX: str(index)}
    metadata = {
        "generateName": f"{name}-" if index is None else f"{name}-{index}-",
        "labels": template.get("metadata", {}).get("labels", {}) | own | numbered,
        "annotations": template.get("metadata", {}).get("annotations", {}) | numbered,
        "finalizers": [TRACKING],
    }
    return owned_by(job, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def _job_of(pod):
    """Enough of the pod's Job to look it up."""
    for owner in pod["metadata"].get("ownerReferences", ()):
        if (owner["apiVersion"], owner["kind"]) == ("batch/v1", "Job"):
            metadata = {"namespace": pod["metadata"]["namespace"], "name": owner["name"], "uid": owner["uid"]}
            return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
    return None


def _is_tracked(pod):
    return TRACKING in pod["metadata"].get("finalizers", ())


def _index(pod):
    index = pod["metadata"].get("annotations", {}).get(INDEX)
    return None if index is None else int(index)
