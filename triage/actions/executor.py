"""Takes the steps of an ending, and reads what the plan needs in order to give the next ones."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from triage.actions.gate import Gate
from triage.diagnosis.options import DiagnosisOptions
from triage.kube.errors import ApiError, ChangedError, KubeError
from triage.kube.reader import Reader
from triage.notices.notice import (
    Notice,
    notice_of_denial,
    notice_of_ending,
    notice_of_interruption,
    notice_of_unfinished,
    notice_of_withdrawal,
)
from triage.notices.notifier import Notifier
from triage.notices.telemetry_sink import TelemetrySink
from triage.objects import Job, Object, OwnerReference, Pod
from triage.plan import FIRST_CHECK, RECHECK_FOR, Plan, Step, Verdict, Write, remaining_steps, verified_verdict
from triage.policy.library import Scope
from triage.policy.model import Action
from triage.recent import Recent
from triage.workloads import Inventory, Read, Snapshot, snapshot_of

_TRIES = 5  # conflicts with the Job controller and the kubelet are routine
_LONGEST_BETWEEN_CHECKS = timedelta(minutes=1)
_NOTICES: dict[Write, Callable[[Step], Notice]] = {
    Write.NOTICE: lambda step: notice_of_ending(step.snapshot, step.verdict),
    Write.WITHDRAWAL_NOTICE: lambda step: notice_of_withdrawal(step.snapshot, step.verdict),
    Write.INTERRUPTION_NOTICE: lambda step: notice_of_interruption(step.snapshot, step.verdict, step.note, step.resume),
    Write.UNFINISHED_NOTICE: lambda step: notice_of_unfinished(step.snapshot, step.verdict, step.note),
}


class Done(NamedTuple):
    """Of an ending whose steps have all been taken."""

    check_at: datetime  # when to look again, if its pods have not stopped by then
    unfinished: bool = False  # that is overdue, and the owner has been told


class Executor:
    def __init__(
        self,
        gate: Gate,
        reader: Reader,
        notifier: Notifier,
        telemetry: TelemetrySink,
        scope_of: Callable[[str], Scope],
        options: DiagnosisOptions,
    ) -> None:
        self._scope_of, self._options = scope_of, options
        self._gate, self._reader, self._notifier, self._telemetry = gate, reader, notifier, telemetry
        # None of these is needed to be correct. They save requests, and keep the counts exact.
        self._uncounted: Recent[datetime, Action] = Recent(1024)
        self._working_since: Recent[tuple[str, datetime], datetime] = Recent(8192)
        self._done: Recent[tuple[str, datetime], Done] = Recent(8192)

    async def begin(self, plan: Plan, step: Step, asked: Action) -> None:
        """Take the first step, and the others as far as that goes without waiting. `asked` is the rule's action."""
        if not asked.interrupts:  # an interruption is counted with its notice
            self._uncounted[step.verdict.time] = asked  # it is counted later even if the answer to this write is lost
        written, old = await self._write(step, partial(self._gate.begin, plan)), step.snapshot
        inventory = Inventory(old.inventory.workload_kinds)  # lists are read again, since a gang may have grown
        for obj in (old.subject, *old.read_owners, written):
            inventory.add(obj)
        await self._take(step.then, inventory)
        # The Job's own reconcile goes on with an interruption, whose later errors are no obstacles.
        with suppress(KubeError) if asked.interrupts else nullcontext():
            await self._finish(inventory.current(old.subject) or old.subject, inventory, step.verdict)

    def done(self, obj: Pod | Job, verdict: Verdict) -> Done | None:
        return self._done.get(_key(obj, verdict))

    async def finish(self, watched: Snapshot, verdict: Verdict) -> datetime | None:
        """Take the remaining steps for a subject that has the verdict. Return when to look again, if at all."""
        snapshot = await self._reread(watched.subject, verdict, watched.inventory)
        return await self._finish(snapshot.subject, snapshot.inventory, verdict) if snapshot else None

    async def _reread(self, obj: Pod | Job, verdict: Verdict, earlier: Inventory) -> Snapshot | None:
        """For a Job, the subject is the pod at fault if that has the verdict too, since it must stop first."""
        inventory = Inventory(earlier.workload_kinds)
        inventory.watched_evidence = earlier.watched_evidence
        snapshot = await self._reader.reread(obj, inventory)
        if snapshot and isinstance(obj, Job) and verdict.pod and verdict.uid:
            at_fault = OwnerReference(Pod.API_VERSION, Pod.KIND, verdict.pod, verdict.uid)
            await self._reader.read([Read(at_fault, snapshot.namespace)], inventory)
            if pod := next((each for each in inventory.pods_of(obj) if verified_verdict(each) == verdict), None):
                return snapshot_of(pod, inventory)
        return snapshot

    async def _finish(self, subject: Pod | Job, inventory: Inventory, verdict: Verdict) -> datetime | None:
        for tries_left in reversed(range(_TRIES)):
            snapshot = await self._reader.with_owners(subject, inventory)
            if asked := self._uncounted.pop(verdict.time, None):
                self._telemetry.count_ending(snapshot, verdict, asked)
            try:
                return await self._take_remaining(snapshot, verdict)
            except ChangedError:
                if not tries_left:
                    raise
            holder = subject if verified_verdict(subject) == verdict else snapshot.job
            if holder is None or (fresh := await self._reread(holder, verdict, inventory)) is None:
                break
            subject, inventory = fresh.subject, fresh.inventory
        return None

    async def _take_remaining(self, snapshot: Snapshot, verdict: Verdict) -> datetime | None:
        subject, inventory, key = snapshot.subject, snapshot.inventory, _key(snapshot.subject, verdict)
        since = self._working_since.setdefault(key, datetime.now(UTC))
        while True:
            scope, protected = self._scope_of(snapshot.namespace), self._gate.protected_namespaces
            steps = remaining_steps(snapshot, verdict, scope, self._options, protected, since, datetime.now(UTC))
            untold = await self._take(steps.before, inventory)
            failure = await self._take_for_members(steps.members, inventory)
            if failure and (steps.after or not steps.reads):  # or else there are members still to come
                raise failure
            may_yet_tell = untold and not untold.is_denial and datetime.now(UTC) < verdict.time + RECHECK_FOR
            await self._take([each for each in steps.after if not (each.closes and may_yet_tell)], inventory)
            if not steps.reads:
                break
            await self._reader.read(steps.reads, inventory)
            snapshot = snapshot_of(inventory.current(subject) or subject, inventory)
        if steps.until is None:
            if untold:
                raise untold
            if steps.unfinished:
                with suppress(KubeError):  # it is sent again at the next check
                    await self._notifier.send(notice_of_unfinished(snapshot, verdict, steps.unfinished))
            self._done[key] = _done(verdict, unfinished=bool(steps.unfinished))
        return steps.until

    async def _take_for_members(self, members: list[list[Step]], inventory: Inventory) -> ApiError | None:
        """One member's refusal must not spare the rest. A member that has the verdict is retried by itself."""
        failure = None
        for first, *rest in members:
            try:
                await self._take([first], inventory)
            except ApiError as error:
                failure = error
                continue
            with suppress(ApiError):
                if not (await self._take(rest, inventory) or first.more_to_come):
                    self._done[_key(first.snapshot.subject, first.verdict)] = _done(first.verdict)
        return failure

    async def _take(self, steps: Sequence[Step], inventory: Inventory) -> KubeError | None:
        """Return the error of a notice that could not be sent. A full quota of Events must not stop an ending."""

        def take(step: Step) -> Awaitable[Object]:
            """An earlier step may have changed the target's version."""
            return self._gate.take(replace(step, target=inventory.current(step.target) or step.target))

        untold = None
        for step in steps:
            if step.write in _NOTICES:
                try:
                    await self._notifier.send(_NOTICES[step.write](step))
                except KubeError as error:
                    untold = error
            else:
                inventory.add(await self._write(step, take))
        return untold

    async def _write(self, step: Step, take: Callable[[Step], Awaitable[Object]]) -> Object:
        """Take the step, or the first of its ways on that the cluster allows. If there is none, tell the owner."""
        try:
            return await take(step)
        except KubeError as error:
            if not error.is_denial:
                raise
            if step.instead or step.optional:
                written = await self._write(step.instead, take) if step.instead else step.target
                if step.if_denied:
                    with suppress(KubeError):
                        await self._notifier.send(notice_of_unfinished(step.snapshot, step.verdict, step.if_denied))
                return written
            if not step.begins or error.may_pass:
                with suppress(KubeError):
                    await self._notifier.send(notice_of_denial(step.snapshot, step.verdict, str(error)))
            raise


def _done(verdict: Verdict, *, unfinished: bool = False) -> Done:
    now = datetime.now(UTC)
    return Done(now + min(max(now - verdict.time, FIRST_CHECK), _LONGEST_BETWEEN_CHECKS), unfinished)


def _key(obj: Pod | Job, verdict: Verdict) -> tuple[str, datetime]:
    """The same for a pod and its Job, since either may be the one to finish an ending."""
    job = obj.controller(Job) if isinstance(obj, Pod) else None
    return (obj.key_of(job.uid) if job else obj.key), verdict.time
