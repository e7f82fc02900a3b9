"""Ends a workload in steps, each of which can be seen on the objects.

`begin` commits to the ending with one write. `finish` works out from the live objects which steps remain, so the
same code serves the first attempt, a retry, and a controller that has only just started.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from msgspec import structs

from triage.actions.gate import Gate, failure_target
from triage.actions.members import gang_members
from triage.actions.protections import already_decided, job_protection, job_set_protection, protection
from triage.actions.reports import Reporter
from triage.actions.routes import NATIVE_CONDITIONS, Route, anchor_of, could_complete
from triage.actions.successes import has_succeeded
from triage.actions.verdict import RECHECK_FOR, Verdict, standing_verdict, verdict_for, written_verdict
from triage.diagnosis.episodes import diagnosed_condition
from triage.diagnosis.model import Snapshot
from triage.kube.errors import ApiError, ChangedError, KubeError, NotLeaderError
from triage.kube.live import Live
from triage.kube.resources import PODS
from triage.objects import Condition, Job, OwnerReference, Pod
from triage.policy.decide import Decision
from triage.policy.model import Action
from triage.recent import Recent

# We wait for the pod at fault to stop before failing its Job, which would delete it and its logs. The wait is its
# grace period, up to the first of these, plus the second.
LONGEST_GRACE = timedelta(minutes=5)
STOP_MARGIN = timedelta(seconds=30)
_TRIES = 5  # conflicts with the Job controller and the kubelet are routine


class Endings:
    def __init__(self, gate: Gate, live: Live, reporter: Reporter) -> None:
        self._gate, self._live, self._reporter = gate, live, reporter
        # None of these is needed to be correct. They save requests, and keep the counts exact.
        self._uncounted: Recent[datetime, Action] = Recent(1024)
        self._waiting_since: Recent[tuple[str, datetime], datetime] = Recent(8192)
        self._done: Recent[tuple[str, datetime], None] = Recent(8192)

    async def begin(self, snapshot: Snapshot, decision: Decision, route: Route, members: list[Snapshot]) -> None:
        """End what a live snapshot shows, as far as that goes without waiting."""
        await self._refuse_if_succeeded(snapshot)
        now = datetime.now(UTC)
        verdict = structs.replace(verdict_for(snapshot, decision, route.action, now), gang=route.gang)
        host, anchor = snapshot, anchor_of(snapshot, route.action)
        if anchor is None and members:  # the pod at fault has finished, and finished pods are never edited
            host = members[0]
            anchor, verdict = host.job or host.subject, _for_member(verdict, host, leads=True)
        if anchor is None:
            return

        conditions = [diagnosed_condition(decision.diagnosis)] if anchor is snapshot.subject else []
        if anchor is snapshot.pod and (native := NATIVE_CONDITIONS.get(decision.diagnosis.category)):
            conditions.append(Condition(native, "True", verdict.cause, verdict.message, now.replace(microsecond=0)))
        self._uncounted[now] = decision.rule.action  # counted by `finish`, even if the answer to this write is lost
        if isinstance(anchor, Job):
            conditions += _failing_at_once(host, verdict)
            host = _with_job(host, await self._gate.begin(snapshot, decision, anchor, verdict, conditions))
        else:
            host = replace(host, subject=await self._gate.begin(snapshot, decision, anchor, verdict, conditions))
        await self._finish(host, verdict)

    def is_done(self, obj: Pod | Job, verdict: Verdict) -> bool:
        return _key(obj, verdict) in self._done

    async def finish(self, obj: Pod | Job, verdict: Verdict) -> datetime | None:
        """Take the remaining steps for an object that carries `verdict`. Return when to look again, if at all."""
        snapshot = None if self.is_done(obj, verdict) else await self._reread(obj, verdict)
        return await self._finish(snapshot, verdict) if snapshot else None

    async def _reread(self, obj: Pod | Job, verdict: Verdict) -> Snapshot | None:
        snapshot = await self._live.reread(obj)
        if snapshot and isinstance(obj, Job) and verdict.pod and verdict.uid:
            pod = await self._live.read(PODS, snapshot.namespace, OwnerReference(name=verdict.pod, uid=verdict.uid))
            if pod and _key(pod, verdict) == _key(obj, verdict) and standing_verdict(pod) == verdict:
                return replace(snapshot, subject=pod)
        return snapshot

    async def _finish(self, snapshot: Snapshot, verdict: Verdict) -> datetime | None:
        if asked := self._uncounted.pop(verdict.time, None):
            self._reporter.count_ending(snapshot, verdict, asked)
        carrier = snapshot.subject if standing_verdict(snapshot.subject) == verdict else snapshot.job
        for tries_left in reversed(range(_TRIES)):
            if carrier is None:
                break
            try:
                again = await self._steps(snapshot, verdict)
            except ChangedError:
                if not tries_left:
                    raise
                if (fresh := await self._reread(carrier, verdict)) is None:
                    break
                snapshot = fresh
            else:
                if again is None:
                    self._done[_key(carrier, verdict)] = None
                return again
        return None

    async def _steps(self, snapshot: Snapshot, verdict: Verdict) -> datetime | None:
        now = datetime.now(UTC)
        pod = snapshot.pod if snapshot.pod and standing_verdict(snapshot.pod) == verdict else None
        if snapshot.namespace in self._gate.protected_namespaces:
            return None
        if pod is None and not (snapshot.job and standing_verdict(snapshot.job) == verdict):
            return None

        snapshot = await self._record(snapshot, verdict)
        if snapshot.job_set and snapshot.job_set.may_restart:
            snapshot = await self._fail_job_set(snapshot, verdict, now)  # before a failed Job can restart it
        stopping = pod is not None and not pod.finished and not pod.deleting
        job_open = snapshot.job is not None and not snapshot.job.decided and verdict.action is not Action.FAIL_POD
        underway = stopping or job_open or now - verdict.time < RECHECK_FOR
        # The member that carries the gang is ended last, so that it is there to pick up from until the end. A Spark
        # driver cannot wait, since it would replace its executors.
        goes_first = verdict.gang is not None and verdict.gang.is_driver(snapshot.subject)
        unannounced = None
        if underway:
            try:
                await self._reporter.announce(snapshot, verdict, now)
            except NotLeaderError:
                raise
            except KubeError as error:  # a full quota of Events must not leave a workload half ended
                unannounced = error
        if underway and not goes_first:
            await self._end_members(snapshot, verdict)

        if pod and stopping:
            await self._gate.stop_pod(pod)
        again = await self._fail_owners(snapshot, pod, verdict, now)
        if underway and goes_first:
            await self._end_members(snapshot, verdict)
        if unannounced and again is None:
            raise unannounced
        return again

    async def _record(self, snapshot: Snapshot, verdict: Verdict) -> Snapshot:
        """Copy the verdict to the Job, which outlasts the pod, and to the JobSet, which outlasts the Job."""
        job, job_set = snapshot.job, snapshot.job_set
        if job is None or job.successful or job.status.start_time != verdict.job_started or job_protection(job):
            return snapshot
        if standing_verdict(job) is None:
            if verdict.action is not Action.FAIL_POD:
                snapshot = _with_job(snapshot, await self._gate.seal(job, verdict))
            elif _is_news(verdict, written_verdict(job)):
                snapshot = _with_job(snapshot, await self._gate.note_on_job(job, verdict))
        if job_set and _is_news(verdict, written_verdict(job_set)):
            snapshot = replace(snapshot, job_set=await self._gate.note_on_job_set(job_set, verdict))
        return snapshot

    async def _end_members(self, snapshot: Snapshot, verdict: Verdict) -> None:
        if verdict.gang is None:
            return
        ended, failure = {(snapshot.job or snapshot.subject).key}, None
        for member in await gang_members(self._live, snapshot.namespace, verdict.gang, verdict.gang.until):
            target = member.job or member.subject
            # The rule's ownerKinds were held against every member before the ending began.
            unfit = protection(member, member.owner_kinds, self._gate.protected_namespaces)
            if target.key in ended or unfit or already_decided(member) or _is_later_attempt(member, snapshot):
                continue
            ended.add(target.key)
            try:
                await self._end_member(member, _for_member(verdict, member, leads=False))
            except ApiError as error:  # one member's refusal must not spare the rest
                failure = error
        if failure:
            raise failure

    async def _end_member(self, member: Snapshot, verdict: Verdict) -> None:
        if member.job:
            if await has_succeeded(self._live.client, member.job, member.pod):
                return
            member = _with_job(member, await self._gate.seal(member.job, verdict, _failing_at_once(member, verdict)))
        elif member.pod:
            member = replace(member, subject=await self._gate.seal(member.pod, verdict))
        with suppress(ApiError):  # it carries the verdict now, and is retried by itself
            await self._finish(member, verdict)

    async def _fail_owners(
        self, snapshot: Snapshot, pod: Pod | None, verdict: Verdict, now: datetime
    ) -> datetime | None:
        job = snapshot.job
        if job is None or standing_verdict(job) != verdict or job_protection(job):
            return None
        grace = timedelta(seconds=min(pod.spec.termination_grace_period_seconds if pod else 0, LONGEST_GRACE.seconds))
        limit = self._waiting_since.setdefault(_key(job, verdict), now) + grace + STOP_MARGIN
        if not job.decided:
            if pod and not pod.finished and not pod.deleting and not could_complete(job) and now < limit:
                return limit
            await self._refuse_if_succeeded(snapshot)
            job = await self._gate.fail_job(job, now)
        if verdict.action is Action.FAIL_JOB_SET and snapshot.job_set and not snapshot.job_set.finished:
            # A finished set deletes the Jobs that are still active, and their logs with them.
            if not job.finished and now < limit:
                return limit
            await self._fail_job_set(snapshot, verdict, now)
        return None

    async def _refuse_if_succeeded(self, snapshot: Snapshot) -> None:
        if snapshot.job and await has_succeeded(self._live.client, snapshot.job, snapshot.pod):
            raise ChangedError(409, "the Job has succeeded, and its status has yet to say so")

    async def _fail_job_set(self, snapshot: Snapshot, verdict: Verdict, now: datetime) -> Snapshot:
        job, job_set = snapshot.job, snapshot.job_set
        if verdict.action is not Action.FAIL_JOB_SET or not (job and job_set) or standing_verdict(job) != verdict:
            return snapshot
        if job.successful or job_set.finished or job_set_protection(job_set, job):
            return snapshot
        return replace(snapshot, job_set=await self._gate.fail_job_set(job_set, job, now))


def _failing_at_once(snapshot: Snapshot, verdict: Verdict) -> list[Condition]:
    """Where no step has to come between, the verdict and the Job's failure are one write, and cannot be half done."""
    if snapshot.job is None or snapshot.job_set or verdict.gang:
        return []
    return [failure_target(snapshot.job, verdict, verdict.time)]


def _is_later_attempt(member: Snapshot, carrier: Snapshot) -> bool:
    """Ending one member may restart its JobSet, whose new Jobs carry the gang's id and can be of the same second."""
    if not (member.job and carrier.job and member.job_set) or member.job.owner != carrier.job.owner:
        return False
    return member.job.attempt != carrier.job.attempt


def _for_member(verdict: Verdict, member: Snapshot, *, leads: bool) -> Verdict:
    started, attempt = (member.job.status.start_time, member.job.attempt) if member.job else (None, None)
    return structs.replace(verdict, job_started=started, attempt=attempt, gang=verdict.gang if leads else None)


def _with_job(snapshot: Snapshot, job: Job) -> Snapshot:
    return replace(snapshot, subject=snapshot.pod or job, job=job)


def _is_news(verdict: Verdict, written: Verdict | None) -> bool:
    return written is None or written.time < verdict.time


def _key(obj: Pod | Job, verdict: Verdict) -> tuple[str, datetime]:
    """The same for a pod and its Job, since either may be the one to finish an ending."""
    job = obj.controller(Job) if isinstance(obj, Pod) else None
    return (obj.key_of(job.uid) if job else obj.key), verdict.time
