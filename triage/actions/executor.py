"""Takes the steps of an ending, and reads what the plan needs in order to give the next ones."""

from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from triage.actions.gate import Gate
from triage.kube.errors import ApiError, ChangedError, KubeError
from triage.kube.reader import Reader
from triage.notices.notice import notice_of_ending
from triage.notices.notifier import Notifier
from triage.notices.telemetry_sink import TelemetrySink
from triage.objects import Job, OwnerReference, Pod
from triage.plan import Plan, Step, Verdict, Write, remaining_steps, verified_verdict
from triage.policy.model import Action
from triage.recent import Recent
from triage.workloads import Inventory, Read, Snapshot, snapshot_of

_TRIES = 5  # conflicts with the Job controller and the kubelet are routine


class Executor:
    def __init__(self, gate: Gate, reader: Reader, notifier: Notifier, telemetry: TelemetrySink) -> None:
        self._gate, self._reader, self._notifier, self._telemetry = gate, reader, notifier, telemetry
        # None of these is needed to be correct. They save requests, and keep the counts exact.
        self._uncounted: Recent[datetime, Action] = Recent(1024)
        self._working_since: Recent[tuple[str, datetime], datetime] = Recent(8192)
        self._done: Recent[tuple[str, datetime], None] = Recent(8192)

    async def begin(self, plan: Plan, step: Step, asked: Action) -> None:
        """Take the first step, and the others as far as that goes without waiting. `asked` is the rule's action."""
        self._uncounted[step.verdict.time] = asked  # it is counted later even if the answer to this write is lost
        written, old = await self._gate.begin(plan, step), step.snapshot
        inventory = Inventory()  # lists are read again, since a gang may have grown
        for obj in filter(None, (old.subject, old.job, old.cron_job, old.group, written)):
            inventory.add(obj)
        await self._finish(inventory.current(old.subject) or old.subject, inventory, step.verdict)

    def is_done(self, obj: Pod | Job, verdict: Verdict) -> bool:
        return _key(obj, verdict) in self._done

    async def finish(self, obj: Pod | Job, verdict: Verdict) -> datetime | None:
        """Take the remaining steps for an object that has the verdict. Return when to look again, if at all."""
        snapshot = await self._reread(obj, verdict)
        return await self._finish(snapshot.subject, snapshot.inventory, verdict) if snapshot else None

    async def _reread(self, obj: Pod | Job, verdict: Verdict) -> Snapshot | None:
        """For a Job, the subject is the pod at fault if that has the verdict too, since it must stop first."""
        snapshot = await self._reader.reread(obj, inventory := Inventory())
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
            if holder is None or (fresh := await self._reread(holder, verdict)) is None:
                break
            subject, inventory = fresh.subject, fresh.inventory
        return None

    async def _take_remaining(self, snapshot: Snapshot, verdict: Verdict) -> datetime | None:
        subject, inventory, key = snapshot.subject, snapshot.inventory, _key(snapshot.subject, verdict)
        since = self._working_since.setdefault(key, datetime.now(UTC))
        while True:
            steps = remaining_steps(snapshot, verdict, self._gate.protected_namespaces, since, datetime.now(UTC))
            untold = await self._take(steps.before, inventory)
            failure = await self._take_for_members(steps.members, inventory)
            if failure and (steps.after or not steps.reads):  # or else there are members still to come
                raise failure
            await self._take(steps.after, inventory)
            if not steps.reads:
                break
            await self._reader.read(steps.reads, inventory)
            snapshot = snapshot_of(inventory.current(subject) or subject, inventory)
        if steps.until is None:
            if untold:
                raise untold
            self._done[key] = None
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
                if not await self._take(rest, inventory):
                    self._done[_key(first.snapshot.subject, first.verdict)] = None
        return failure

    async def _take(self, steps: list[Step], inventory: Inventory) -> KubeError | None:
        """Return the error of a notice that could not be sent. A full quota of Events must not stop an ending."""
        untold = None
        for step in steps:
            if step.write is Write.NOTICE:
                try:
                    await self._notifier.send(notice_of_ending(step.snapshot, step.verdict))
                except KubeError as error:
                    untold = error
            else:
                target = inventory.current(step.target) or step.target  # an earlier step may have changed its version
                inventory.add(await self._gate.take(replace(step, target=target)))
        return untold


def _key(obj: Pod | Job, verdict: Verdict) -> tuple[str, datetime]:
    """The same for a pod and its Job, since either may be the one to finish an ending."""
    job = obj.controller(Job) if isinstance(obj, Pod) else None
    return (obj.key_of(job.uid) if job else obj.key), verdict.time
