"""The last look: reads what a plan rests on from the cluster, and plans again, before anything is ended or told."""

from collections.abc import Callable

from triage.controller.policy_check import PolicyCheck
from triage.controller.store import Store, Tracked
from triage.kube.reader import Reader
from triage.plan.model import Plan
from triage.plan.steps import first_target
from triage.policy.model import Action
from triage.workloads import Snapshot

Replan = Callable[[Snapshot], list[Plan]]


class LastLook:
    def __init__(self, store: Store, reader: Reader, policy_check: PolicyCheck) -> None:
        self._store, self._reader, self._policy_check = store, reader, policy_check

    async def with_chain(self, snapshot: Snapshot) -> Snapshot:
        """Add the whole owner chain, from the cache where that has it."""
        return await self._reader.with_owners(snapshot.subject, snapshot.inventory, cached=True)

    async def before_notice(self, tracked: Tracked, replan: Replan) -> list[Plan]:
        """Return the plans that are due. A notice harms nothing, so only what no watch brings is read for it."""
        subject = tracked.subject
        inventory = self._store.inventory(subject, tracked)
        while True:
            due = [plan for plan in replan(await self._reader.with_owners(subject, inventory)) if plan.is_due]
            if not (reads := [read for plan in due for read in plan.reads]):
                return due
            await self._reader.read(reads, inventory)

    async def before_ending(self, tracked: Tracked, plan: Plan, replan: Replan, *, retrying: bool) -> list[Plan]:
        """Return the plans that are due. Lists take time, so the subject and its owners are read after them."""
        await self._policy_check.confirm(plan.snapshot)
        snapshot, reads = plan.snapshot, [read for read in plan.reads if read not in plan.snapshot.reads]
        inventory = self._store.inventory(snapshot.subject, tracked)
        trust_job = not retrying and _writes_to_job_first(plan)
        while True:
            await self._reader.read(reads, inventory)
            for owner in filter(None, (None if trust_job else snapshot.job, snapshot.cron_job, snapshot.group)):
                inventory.forget(owner)
            if (live := await self._reader.reread(snapshot.subject, inventory)) is None:
                return []
            snapshot, due = live, [each for each in replan(live) if each.is_due]
            reads = [read for each in due for read in each.reads]
            if not reads and (not trust_job or all(_writes_to_job_first(each) for each in due if each.enforces)):
                return due
            trust_job = False


def _writes_to_job_first(plan: Plan) -> bool:
    """Then that write's precondition proves that our copy of the Job is the live one, which saves reading it."""
    job = plan.snapshot.job
    if job is None or job.owner or not (plan.ending and plan.ending.effect is Action.FAIL_JOB):
        return False
    return first_target(plan.snapshot, plan.ending.effect) is job
