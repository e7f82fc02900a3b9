"""Builds the pod, owners and events that a cluster would show for a case that has no dump."""

from datetime import UTC, datetime
from typing import Any

from triage.diagnosis.causes import KILLS
from triage.explain.cases.example_stalls import lost_node, stalled_pod
from triage.explain.cases.model import CaseError, Given
from triage.explain.cases.symptoms import (
    CONTAINER_EVENTS,
    IMAGE,
    INVALID_IMAGE,
    REJECTING_SCHEDULERS,
    SYMPTOMS,
    WHERE,
    Where,
)
from triage.explain.contents import Contents
from triage.objects import EPOCH, Condition, Event, Job, Meta, Node, Object, OwnerReference, Pod, convert
from triage.plan import Verdict
from triage.plan.interruptions import Interruption, PastRetry
from triage.policy.model import Action
from triage.workloads import KINDS, WorkloadKinds, always_replaces

Json = dict[str, Any]

BEGAN = datetime(2026, 1, 1, tzinfo=UTC)
_WITHOUT_NODE = (Where.SCHEDULED_CONDITION, Where.UNPLACED_EVENT, Where.NOWHERE)


def example_objects(given: Given, namespace: str, kinds: WorkloadKinds) -> tuple[Contents, Pod | Job]:
    """Return the objects, and the one that has the fault. Raise CaseError if the case contradicts itself."""
    example = _Example(given, namespace, kinds)
    example.check()
    inventory = Contents(kinds)
    inventory.add(Object(Meta(namespace, labels=dict(given.namespace_labels))), "Namespace")
    for kind, above in zip(example.owners, (*example.owners[1:], None), strict=False):
        inventory.add(convert(example.owner(kind, above), inventory.type_of(example.reference(kind))), kind)
    if example.where is Where.JOB_EVENT:
        subject: Pod | Job = inventory.all(Job)[namespace, "example"]
    else:
        inventory.add(subject := convert(example.pod(), Pod))
    if given.others_started and not example.in_job:
        inventory.add(convert(example.started_pod(), Pod))
    if example.where in (Where.POD_EVENT, Where.UNPLACED_EVENT, Where.JOB_EVENT):
        inventory.add(convert(example.event(subject), Event))
    if given.fault in CONTAINER_EVENTS:
        inventory.add(convert(example.container_event(subject), Event))
    if given.fault == "NodeUnreachable":
        inventory.add(convert(lost_node(BEGAN), Node))
    if given.can_ever_fit is not None:
        inventory.add(convert(example.node(), Node))
    return inventory, subject


def _after_retries(number: int) -> Condition:
    verdict = Verdict(category="", cause="", rule="", action=Action.RETRY, time=EPOCH)
    earlier = tuple(PastRetry(nodes=(f"earlier-node-{each}",)) for each in range(number))
    return Interruption(verdict, retried=earlier).condition(under_way=False)


class _Example:
    """Builds the JSON of each object for one case."""

    def __init__(self, given: Given, namespace: str, kinds: WorkloadKinds) -> None:
        self.given, self.namespace = given, namespace
        # A built-in kind comes before an operator's of the same name.
        self.versions = {kind.kind: kind.api_version for each in kinds.all for kind in (*each.via, each)}
        self.versions |= {name: kind.api_version for name, kind in KINDS.items()}
        messages = SYMPTOMS[given.fault]
        usual_reason = next(iter(messages))
        self.reason = given.reason or usual_reason
        self.usual_image = INVALID_IMAGE if given.cause == "InvalidImageName" else IMAGE
        self.image = given.image or self.usual_image
        message = given.message or self._with_image(messages.get(self.reason, messages[usual_reason]))
        self.symptom = {"reason": self.reason, "message": message}
        self.scheduler = REJECTING_SCHEDULERS.get(self.reason) if given.fault == "PodRejected" else None
        # A reason of another cause appears where it always does, so any cause can be tried with any reason.
        self.where = Where.UNPLACED_EVENT if self.scheduler else WHERE.get(self.reason, WHERE[usual_reason])
        owners = given.owners if given.owners is not None else ("CronJob",) if given.superseded else ("Job",)
        between = KINDS[owners[0]].owns if owners and owners[0] in KINDS else ""  # A CronJob owns no pod directly.
        self.owners = owners if between in ("", "Pod") else (between, *owners)
        nearest = self.owners[0] if self.owners else ""
        self.in_job = nearest == "Job"
        crashing = given.restarts > 0 or given.reason == "CrashLoopBackOff"
        usual = "Always" if always_replaces(self.reference(nearest)) else "OnFailure" if crashing else "Never"
        self.restart_policy = given.restart_policy or usual
        self.restarts = self.restart_policy != "Never" or given.container_type == "sidecar"
        exited_for_good = self.where is Where.TERMINATED_STATE and not self.restarts
        self.failed = exited_for_good or self.where in (Where.POD_STATUS, Where.DISRUPTION_CONDITION)

    def check(self) -> None:
        given = self.given
        of_job = self.where is Where.JOB_EVENT or given.failed_pods
        has_no_role = not self.owners or always_replaces(self.reference(self.owners[0]))
        early = self.where in (Where.POD_EVENT, Where.JOB_EVENT, *_WITHOUT_NODE)
        stalled, exits = self.where is Where.PROGRESS, given.fault in ("ExitCode", "OOMKilled", *KILLS)
        mistakes = {
            "only Unschedulable has canEverFit": given.can_ever_fit is not None and given.fault != "Unschedulable",
            "a stall has no message or restarts to give": stalled and (given.message or given.restarts),
            f"{given.cause} has no exit code": given.exit_code and not exits,
            "the cause ExitCode needs an exitCode": given.fault == "ExitCode" and not given.exit_code,
            "a container with restartPolicy Never has no restarts": given.restarts and not self.restarts,
            "this fault comes before any container has run, so there are no restarts": given.restarts and early,
            "failedPods and refused pods need a Job among the owners": of_job and not self.in_job,
            "retries needs a Job among the owners": given.retries and not self.in_job,
            "othersStarted needs a Job or an operator's job among the owners": given.others_started and has_no_role,
            "superseded needs a CronJob among the owners": given.superseded and "CronJob" not in self.owners,
            "owners names one kind twice": len(set(self.owners)) < len(self.owners),
        }
        if mistake := next((text for text, made in mistakes.items() if made), None):
            raise CaseError(mistake)

    def owner(self, kind: str, above: str | None) -> Json:
        given, body = self.given, {"metadata": self._metadata("example", above)}
        template = {"metadata": self._pod_metadata(), "spec": self._pod_spec()}
        if kind == "CronJob":
            changed = {"spec": self._pod_spec() | {"serviceAccountName": "changed"}} if given.superseded else {}
            body["metadata"]["generation"] = 1 + given.superseded
            return body | {"spec": {"jobTemplate": {"spec": {"template": template | changed}}}}
        if kind != "Job":
            return body
        others, has_pod = int(given.others_started), not self.failed and self.where is not Where.JOB_EVENT
        has_pod &= given.fault != "StuckTerminating"  # a Job does not count a pod that is being deleted
        failed = int(self.failed) if given.failed_pods is None else given.failed_pods
        waits = {"podReplacementPolicy": "Failed"} if given.fault == "StuckTerminating" else {}
        status = {"startTime": BEGAN, "active": others + has_pod, "ready": others, "failed": failed}
        return body | {
            "spec": {"parallelism": 1 + others, "completions": 1 + others, "template": template, **waits},
            "status": status | {"conditions": [_after_retries(given.retries)] if given.retries else []},
        }

    def pod(self) -> Json:
        metadata = self._metadata("example-x7k2p", self.owners[0] if self.owners else None) | self._pod_metadata()
        where, spec, condition = self.where, self._pod_spec(), self.symptom | {"lastTransitionTime": BEGAN}
        if where is Where.PROGRESS:
            container = spec["initContainers" if "initContainers" in spec else "containers"][0]
            return stalled_pod(self.given.fault, {"metadata": metadata, "spec": spec}, container, BEGAN)
        status: Json = {"phase": "Failed" if self.failed else "Pending"}
        if where is Where.SCHEDULED_CONDITION:
            status["conditions"] = [condition | {"type": "PodScheduled", "status": "False"}]
            spec["schedulingGates"] = [{"name": "example.com/queue"}] if self.reason == "SchedulingGated" else []
            spec["nodeSelector"] = {"pool": "absent"} if self.given.can_ever_fit is False else {}
        elif self.scheduler:
            spec["schedulerName"] = self.scheduler
        elif where is Where.UNPLACED_EVENT:
            spec["resourceClaims"] = [{"name": "gpu"}]
        elif where is not Where.NOWHERE:
            spec["nodeName"], status["startTime"] = "node-1", BEGAN
        if where is Where.DISRUPTION_CONDITION:
            status["conditions"] = [condition | {"type": "DisruptionTarget", "status": "True"}]
        elif where is Where.POD_STATUS:
            status |= self.symptom
        elif where in (Where.WAITING_STATE, Where.TERMINATED_STATE, Where.POD_EVENT):
            status |= self._container_statuses()
        return {"metadata": metadata, "spec": spec, "status": status}

    def node(self) -> Json:
        """It has room for what the pod requests, and has been Ready for long."""
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": EPOCH}
        status = {"capacity": {"pods": "8"} | self._requests(), "conditions": [ready]}
        return {"metadata": {"name": "node-1"}, "status": status}

    def started_pod(self) -> Json:
        metadata = self._metadata("example-b4m9q", self.owners[0]) | self._pod_metadata()
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        return {"metadata": metadata, "spec": self._pod_spec(), "status": status}

    def reference(self, owner: str) -> OwnerReference:
        return OwnerReference(self.versions.get(owner, ""), owner, "example", controller=True)

    def event(self, subject: Object) -> Json:
        about = {"kind": subject.KIND, "name": subject.metadata.name}
        return {"metadata": self._metadata("event", None), "involvedObject": about, **self.symptom}

    def container_event(self, subject: Object) -> Json:
        event, (reason, message) = self.event(subject), CONTAINER_EVENTS[self.given.fault]
        event["involvedObject"]["fieldPath"] = f"spec.containers{{{self.given.container}}}"
        return event | {"reason": reason, "message": self._with_image(message)}

    def _with_image(self, message: str) -> str:
        return message.replace(self.usual_image, self.image)

    def _requests(self) -> Json:
        return {name: str(amount) for name, amount in self.given.requests.items()}

    def _metadata(self, name: str, owner: str | None) -> Json:
        metadata: Json = {"name": name, "namespace": self.namespace, "creationTimestamp": BEGAN}
        if owner:
            metadata["ownerReferences"] = [self.reference(owner)]
        return metadata

    def _pod_metadata(self) -> Json:
        made = {"pod-template-hash": "5d8f7c9b4"} if "Deployment" in self.owners else {}
        return {"labels": {**made, **self.given.labels}, "annotations": dict(self.given.annotations)}

    def _pod_spec(self) -> Json:
        given = self.given
        container = {"name": given.container, "image": self.image, "resources": {"requests": self._requests()}}
        spec = {"restartPolicy": self.restart_policy, "priorityClassName": given.priority_class}
        if given.container_type == "main":
            return spec | {"containers": [container]}
        container |= {"restartPolicy": "Always"} if given.container_type == "sidecar" else {}
        held_up = {"name": f"after-{given.container}", "image": given.image or IMAGE}
        return spec | {"initContainers": [container], "containers": [held_up]}

    def _container_statuses(self) -> Json:
        given = self.given
        status: Json = {"name": given.container, "restartCount": given.restarts}
        if self.where is Where.TERMINATED_STATE:
            code = given.exit_code or (137 if self.reason == "OOMKilled" or given.fault in KILLS else 128)
            ended = self.symptom | {"exitCode": code, "startedAt": BEGAN, "finishedAt": BEGAN}
            backing_off = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": ended}}
            status |= backing_off if self.restarts else {"state": {"terminated": ended}}
        else:
            waiting = self.symptom if self.where is Where.WAITING_STATE else {"reason": "ContainerCreating"}
            status["state"] = {"waiting": waiting}
        if given.container_type == "main":
            return {"containerStatuses": [status]} | ({"phase": "Running"} if "lastState" in status else {})
        held_up = {"name": f"after-{given.container}", "state": {"waiting": {"reason": "PodInitializing"}}}
        return {"initContainerStatuses": [status], "containerStatuses": [held_up]}
