"""Faults that a container's status shows: it cannot start, or it exited."""

import dataclasses
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from triage.diagnosis.causes import Category
from triage.diagnosis.inference import CONFIG_ERROR, OUTCOME_WITHIN, START_ERRORS, unreported_failure
from triage.diagnosis.kills import HOOK_ERROR, as_kill, follows_failed_probe, sign_of_kill
from triage.diagnosis.messages import Classification, Names, Stage, classification, classify
from triage.diagnosis.model import Diagnosis, diagnosis_of
from triage.objects import EPOCH, Container, ContainerStatus, Job, Pod, Terminated
from triage.objects.evidence import IMAGE_PRESENT, Evidence, LatestEvidence, Topic

# A container that has run this long since its last exit has recovered.
STEADY_AFTER = timedelta(seconds=60)

ON_ITS_WAY = frozenset({"", "ContainerCreating", "PodInitializing"})
# With this reason the kubelet stops a container because a restart rule has matched the exit of another.
_RESTARTING_ALL = "RestartingAllContainers"
IMAGE_REASONS = {
    "InvalidImageName",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
}


def diagnose_containers(pod: Pod, evidence: LatestEvidence, now: datetime) -> Iterator[Diagnosis]:
    spec, status = pod.spec, pod.status
    containers = {each.name: each for each in spec.containers + spec.init_containers + spec.ephemeral_containers}
    sidecars = {each.name for each in spec.init_containers if each.restart_policy == "Always"}
    main = status.container_statuses
    main_started = any(each.has_started for each in main)
    main_over = bool(main) and all(each.state.terminated for each in main)

    for each in pod.statuses + status.ephemeral_container_statuses:
        if each.name in sidecars and (main_over or pod.finished):
            continue  # The kubelet stops sidecars when the work is over.
        container = containers.get(each.name, Container(each.name))
        if found := _Diagnoser(pod, container, each, evidence).diagnose(now):
            as_sidecar = each.name in sidecars and (main_started or found.category is Category.CONTAINER)
            yield replace(found, auxiliary=as_sidecar or each in status.ephemeral_container_statuses)


class _Diagnoser:
    """Diagnoses one container from its status and the events about it."""

    def __init__(self, pod: Pod, container: Container, status: ContainerStatus, evidence: LatestEvidence) -> None:
        self.pod, self.container, self.status, self.evidence = pod, container, status, evidence
        self.about = status.name  # What its events are about. Those of an image volume's pull name no container.
        self.where = {"container": status.name, "restarts": status.restart_count}
        secrets = tuple(secret.name for secret in pod.spec.image_pull_secrets)
        self.names = Names(pod.metadata.namespace, status.name, container.image, secrets)
        # A container's own Never can have exceptions, and kubelets that lack the feature ignore it.
        own_restarts = container.restart_policy != "Never" or status.restart_count > 0 or not status.state.terminated
        self.restarts = own_restarts if container.restart_policy else pod.spec.restart_policy != "Never"
        self.rules = container.restart_policy_rules
        if self.rules and container.restart_policy == "Never" and (ended := status.state.terminated):
            self.restarts = self._has_rule_for(ended)

    def diagnose(self, now: datetime) -> Diagnosis | None:
        state, previous = self.status.state, self.status.last_state.terminated
        if state.terminated:
            return self._exit(state.terminated, unsettled=not self.pod.finished)
        if state.running:
            started = state.running.started_at
            if previous and started and abs(now - started) < STEADY_AFTER:
                found = self._exit(previous, restarted=True)
                return found if found and found.category is Category.CONTAINER else None
            return None
        if state.waiting is None or state.waiting.reason in ON_ITS_WAY or self.pod.finished:
            return None
        reason, message = state.waiting.reason, state.waiting.message
        if reason in ("CrashLoopBackOff", _RESTARTING_ALL):
            return self._exit(previous) if previous else None
        if reason == HOOK_ERROR:
            found = self._exit(previous) if previous else None
            if found and found.cause == "HookFailed":
                return replace(found, reason=reason)
        if reason in IMAGE_REASONS:
            return self._image(reason, message)
        stage = Stage.CONFIG if reason == CONFIG_ERROR else Stage.START
        return self._cannot_start(stage, reason, message)

    def _evidence(self, topic: Topic) -> Evidence | None:
        return self.evidence.get((topic, self.about))

    def _image(self, reason: str, message: str) -> Diagnosis:
        if volume := _image_volume_in(message, self.pod, self.names.image):
            self.about, self.names = "", dataclasses.replace(self.names, image=volume)
        tries = [each for topic in (Topic.PULL_FAILED, Topic.PULL_STATUS) if (each := self._evidence(topic))]
        latest = max(tries, key=lambda each: (each.seen or EPOCH, each.last), default=None)
        found = classify(Stage.IMAGE, reason, message, self.names)
        if found.vague and latest:  # Older kubelets leave the cause out of the back-off message.
            message = latest.message
            found = classify(Stage.IMAGE, latest.reason, message, self.names)
        latest_reason = latest.reason if latest and latest.reason != "InspectFailed" else reason
        same = latest and _same(classify(Stage.IMAGE, latest_reason, latest.message, self.names), found)
        # A name that is invalid stays so, unless the image was corrected and the status has yet to follow.
        quoted = self.names.image.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\t", "\\t")
        final = found.cause == "InvalidImageName" and f'"{quoted}"' in message
        diagnosis = self._retried(found, reason, message, latest if same else None)
        if same and (reported := self._evidence(Topic.PULL_FAILED)):  # only an event says when the pulls began to fail
            diagnosis = replace(diagnosis, began=self._began(reported))
        if reason == "ErrImageNeverPull":
            syncing = self.evidence.get((Topic.SYNCING, ""))
            if syncing and not self._progress_since(syncing):
                diagnosis = _with_latest(diagnosis, unreported_failure(syncing, latest, self.pod))
        return replace(diagnosis, retried=not final, episode=f"{found.cause}/{self.status.name}/{self.names.image}")

    def _cannot_start(self, stage: Stage, reason: str, message: str) -> Diagnosis:
        found = classify(stage, reason, message, self.names)
        latest = self._evidence(Topic.CONTAINER_FAILED)
        same = latest and _same(classify(stage, reason, latest.message, self.names), found)
        diagnosis = self._retried(found, reason, message, latest if same else None)
        if stage is not Stage.CONFIG:
            return diagnosis
        progress, shown = self._evidence(Topic.CONTAINER_PROGRESS), self._evidence(Topic.CONFIG_STATUS)
        if progress and progress.reason == IMAGE_PRESENT:
            diagnosis = _with_latest(diagnosis, unreported_failure(progress, latest, self.pod))
        if shown and shown.message == message and not self._progress_since(shown):
            diagnosis = _with_latest(diagnosis, shown)
        return diagnosis

    def _retried(self, found: Classification, reason: str, message: str, failure: Evidence | None) -> Diagnosis:
        standing = None if failure and self._progress_since(failure) else failure
        return diagnosis_of(found, reason, message, self._began(failure), retried=True, failure=standing, **self.where)

    def _began(self, failure: Evidence | None) -> datetime:
        previous = self.status.last_state.terminated
        began = (previous and previous.finished_at) or self.pod.status.start_time or self.pod.created
        if failure is None or failure.topic is Topic.PULL_STATUS:
            return began
        return max(began, failure.first) if previous and previous.reason not in START_ERRORS else failure.first

    def _progress_since(self, failure: Evidence) -> bool:
        progress = self._evidence(Topic.CONTAINER_PROGRESS)
        if progress is None:
            return False
        if failure.topic in (Topic.PULL_STATUS, Topic.CONFIG_STATUS):
            # The status has no timestamp to compare, and a new try may begin in the very sync that publishes it.
            margin = timedelta(seconds=2) + (OUTCOME_WITHIN if failure.topic is Topic.CONFIG_STATUS else timedelta())
            return bool(failure.seen and (progress.seen or progress.last) > failure.seen - margin)
        if progress.last == failure.last and progress.seen and failure.seen:  # Timestamps are whole seconds.
            return progress.seen > failure.seen
        return progress.last > failure.last

    def _exit(self, ended: Terminated, **flags: bool) -> Diagnosis | None:
        kill = sign_of_kill(ended, self.container, self.evidence)
        # A program that is killed may exit with 0. That is a fault only once it has been restarted for it.
        if ended.exit_code == 0 and not (kill and self.status.restart_count and self.restarts):
            return None
        if ended.reason in ("ContainerStatusUnknown", _RESTARTING_ALL):
            return None
        if self.pod.condition("AllContainersRestarting") and not self._has_rule_for(ended):
            return None
        if ended.reason in START_ERRORS:
            failed = self.pod.finished or (not self.restarts and self._is_about_to_fail())
            by_new_pod = failed and self.pod.controller(Job) is not None
            retried = by_new_pod or (self.restarts and not self.pod.finished)
            cannot_start = self._cannot_start(Stage.START, ended.reason, ended.message)
            return replace(cannot_start, retried=retried, by_new_pod=by_new_pod)
        if stop := self._stop_of(ended):
            kill = follows_failed_probe(stop, self.container, self.evidence) if self.pod.finished else None
            if kill is None or not ended.exit_code:
                return None
        began = ended.finished_at or self.pod.created
        if ended.reason == "Unknown":  # The runtime says this of containers that it lost when the node went down.
            lost = classification("NodeShutdown", self.names)
            return diagnosis_of(lost, ended.reason, ended.message, began, **self.where, **flags)
        if flags.get("unsettled") and not self.restarts and self._is_about_to_fail():
            return None  # The pod's phase is about to change, and may then show an eviction or a deadline.
        cause = "OOMKilled" if ended.reason == "OOMKilled" else "ExitCode"
        found = classification(cause, self.names, str(ended.exit_code))
        dropped = self.evidence.get((Topic.STOP_DROPPED, ""))
        flags["will_restart"] = self.restarts and not self.pod.finished
        flags["may_be_stopped"] = cause == "ExitCode" and bool(dropped and dropped.last >= (ended.started_at or EPOCH))
        code = ended.exit_code or None
        exited = diagnosis_of(found, ended.reason, ended.message, began, exit_code=code, **self.where, **flags)
        return as_kill(exited, kill, self.names, self.evidence) if kill else exited

    def _has_rule_for(self, ended: Terminated) -> bool:
        return any(rule.matches(ended.exit_code) for rule in self.rules)

    def _stop_of(self, ended: Terminated) -> Evidence | None:
        stop = self._evidence(Topic.STOPPED)
        if not (stop and ended.started_at and ended.finished_at):
            return None
        return stop if ended.started_at <= stop.last <= ended.finished_at else None

    def _is_about_to_fail(self) -> bool:
        """Whether nothing of the pod runs or is yet to start."""
        return all(
            each.state.terminated or (each.state.waiting and each.state.waiting.reason == "PodInitializing")
            for each in self.pod.statuses
        )


def _image_volume_in(message: str, pod: Pod, own_image: str) -> str:
    """The image of a volume, if the message is about that. Its failed pull shows on each container that mounts it."""
    volumes = [each.image.reference for each in pod.spec.volumes if each.image and each.image.reference]
    named = [each for each in (own_image, *volumes) if volumes and re.search(rf'["/]{re.escape(each)}["\\:@]', message)]
    return longest if (longest := max(named, key=len, default="")) != own_image else ""


def _with_latest(diagnosis: Diagnosis, inferred: Evidence | None) -> Diagnosis:
    """An inferred failure takes the place of one that was reported only if it is surely the later."""
    known = diagnosis.failure
    return replace(diagnosis, failure=inferred) if inferred and (not known or known.last < inferred.last) else diagnosis


def _same(one: Classification, other: Classification) -> bool:
    return (one.cause, one.subject) == (other.cause, other.subject)
