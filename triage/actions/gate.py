"""The one gate that every write to a workload passes. It owns dry run, the protections, the budgets and the breaker."""

import time
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from triage.actions.breaker import Breaker
from triage.actions.budgets import Budgets
from triage.actions.protections import job_protection, job_set_protection
from triage.actions.routes import NoRoute, Route, route_for
from triage.actions.verdict import ANNOTATION, Verdict, standing_verdict
from triage.diagnosis.model import Snapshot
from triage.kube.client import Client
from triage.kube.errors import ChangedError, KubeError, NotLeaderError
from triage.kube.writes import Writer
from triage.objects import Condition, Job, JobSet, OwnerReference, Pod
from triage.policy.decide import Decision

T = TypeVar("T", bound=Pod | Job)


@dataclass(frozen=True, slots=True)
class Hold:
    """Why an ending that is due must wait."""

    reason: str  # policy, stale, breaker or budget
    why: str
    seconds: float  # until it is worth asking again


class Gate:
    """`begin` is the only way to start an ending. The later steps refuse an object that carries no verdict."""

    def __init__(
        self,
        client: Client,
        *,
        dry_run: bool,
        protected_namespaces: Set[str],
        budgets: Budgets,
        breaker: Breaker,
        leading: Callable[[], bool],
        staleness: Callable[[str], str],
    ) -> None:
        """`staleness` says what is wrong with our view of a namespace, if anything is."""
        self.dry_run, self.protected_namespaces = dry_run, protected_namespaces
        self.budgets, self.breaker, self.leading = budgets, breaker, leading
        self._staleness = staleness
        self._writer = Writer(client, self._check_may_write)

    def route(self, snapshot: Snapshot, decision: Decision) -> Route | NoRoute:
        return route_for(snapshot, decision, self.protected_namespaces)

    def hold(self, namespace: str, decision: Decision) -> Hold | None:
        if stale := self._staleness(namespace):
            return Hold("stale", stale, 2)
        if decision.held:
            return Hold("policy", decision.held, 300)
        # Its owner has replaced the template, and the old run would otherwise keep the breaker open by itself.
        if self.breaker.is_open(cause := decision.diagnosis.cause) and not decision.rule.match.superseded:
            return Hold("breaker", f"{cause} has appeared in many namespaces at once, which looks like an outage", 15)
        if wait := self.budgets.wait(namespace, time.monotonic()):
            return Hold("budget", "too many workloads have been ended in the last minute", wait)
        return None

    async def begin(
        self, snapshot: Snapshot, decision: Decision, anchor: T, verdict: Verdict, conditions: Sequence[Condition]
    ) -> T:
        """Commit to an ending with one write. Raise ChangedError if it is no longer allowed."""
        namespace = snapshot.namespace
        if not (decision.enforced and isinstance(self.route(snapshot, decision), Route)):
            raise ChangedError(409, "the ending is not allowed")
        self._check_started(snapshot.job)
        if hold := self.hold(namespace, decision):
            raise ChangedError(409, hold.why)
        self.budgets.spend(namespace, time.monotonic())
        try:
            return await self.seal(anchor, verdict, conditions)
        except KubeError as error:
            if isinstance(error, NotLeaderError) or 400 <= error.status < 500:  # it surely did not happen
                self.budgets.spend(namespace, time.monotonic(), -1)
            raise

    async def seal(self, obj: T, verdict: Verdict, conditions: Sequence[Condition] = ()) -> T:
        """Extend an ending that has begun to another object: the pod's Job, or a member of its gang."""
        self._refuse_if(obj.metadata.namespace in self.protected_namespaces, "its namespace is protected")
        if isinstance(obj, Job):
            self._check_started(obj)
            if any(condition.type == "FailureTarget" for condition in conditions):
                self._check_may_fail(obj)
        return await self._writer.set_status(obj, [verdict.seal(), *conditions], {ANNOTATION: verdict.text}, {})

    async def note_on_job(self, job: Job, verdict: Verdict) -> Job:
        """Record a verdict that does not end the Job."""
        return await self._writer.set_status(job, [], {ANNOTATION: verdict.text}, {})

    async def note_on_job_set(self, job_set: JobSet, verdict: Verdict) -> JobSet:
        return await self._writer.annotate(job_set, {ANNOTATION: verdict.text})

    async def stop_pod(self, pod: Pod) -> None:
        """Only the kubelet can promise that nothing runs later, so a pod that has a node is never marked Failed."""
        verdict = self._verdict_on(pod)
        if pod.controller(Job) and not pod.has_started:
            await self._writer.delete(pod)  # quicker than a deadline, and there are no logs to lose
        elif not pod.spec.node_name:
            fields = {"phase": "Failed", "reason": verdict.cause, "message": verdict.message}
            await self._writer.set_status(pod, [], {}, fields)
        elif pod.spec.active_deadline_seconds != 1:
            await self._writer.expire(pod)

    async def fail_job(self, job: Job, now: datetime) -> Job:
        self._check_may_fail(job)
        return await self._writer.set_status(job, [failure_target(job, self._verdict_on(job), now)], {}, {})

    async def fail_job_set(self, job_set: JobSet, job: Job, now: datetime) -> JobSet:
        verdict = self._verdict_on(job)
        self._refuse_if(job_set.finished or bool(job_set_protection(job_set, job)), "the JobSet cannot be failed")
        failed = Condition("Failed", "True", verdict.cause, verdict.message, now.replace(microsecond=0))
        return await self._writer.set_status(job_set, [failed], {}, {"terminalState": "Failed"})

    async def set_diagnosed(self, obj: Pod | Job, condition: Condition) -> None:
        await self._writer.set_status(obj, [condition], {}, {})

    async def create_event(
        self, name: str, namespace: str, about: OwnerReference, reason: str, message: str, now: datetime
    ) -> bool:
        """Return False if it was already there."""
        return await self._writer.create_event(name, namespace, about, reason, message, now)

    def _check_may_write(self) -> None:
        if self.dry_run or not self.leading():
            raise NotLeaderError("this is a dry run" if self.dry_run else "this replica is not the leader")

    def _check_may_fail(self, job: Job) -> None:
        self._refuse_if(bool(job.decided or job_protection(job)), "the Job cannot be failed")

    def _check_started(self, job: Job | None) -> None:
        """A verdict is tied to the start time, and a Job that is failed without one hangs for good."""
        self._refuse_if(job is not None and job.status.start_time is None, "the Job has no start time yet")

    def _verdict_on(self, obj: Pod | Job) -> Verdict:
        self._refuse_if(obj.metadata.namespace in self.protected_namespaces, "its namespace is protected")
        if (verdict := standing_verdict(obj)) is None:
            raise ChangedError(409, f"{obj.KIND} {obj.metadata.name} carries no verdict")
        return verdict

    @staticmethod
    def _refuse_if(refused: bool, why: str) -> None:
        if refused:
            raise ChangedError(409, why)


def failure_target(job: Job, verdict: Verdict, now: datetime) -> Condition:
    """The Job controller answers this by deleting the active pods and failing the Job with the same words."""
    # A JobSet's rules admit only Kubernetes' own reasons.
    reason = "PodFailurePolicy" if job.controller(JobSet) else verdict.cause
    return Condition("FailureTarget", "True", reason, verdict.message, now.replace(microsecond=0))
