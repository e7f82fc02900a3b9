"""The last look: reads what a plan rests on from the cluster, and plans again, before anything is ended or told."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from triage.controller.policy_check import PolicyCheck
from triage.controller.store import Store, Tracked
from triage.kube.errors import ApiError
from triage.kube.reader import Reader
from triage.plan import Plan, first_target
from triage.policy.model import Action
from triage.workloads import Read, Snapshot

# For what only the last look can see, such as a suspended owner of the Job: no watch will tell us when that changes.
LOOK_AGAIN = timedelta(minutes=1)


class Work(NamedTuple):
    """One reconcile of one key."""

    key: str
    tracked: Tracked
    plans: list[Plan]  # made from the store
    replan: Callable[[Snapshot], list[Plan]]
    retrying: bool


class LastLook:
    def __init__(self, store: Store, reader: Reader, policy_check: PolicyCheck) -> None:
        self._store, self._reader, self._policy_check = store, reader, policy_check

    async def owners(self, work: Work) -> Snapshot:
        """The store's snapshot with the owners that no watch brings. For a notice, one that is forbidden is assumed."""
        subject = work.tracked.subject
        inventory = self._store.inventory(subject, work.tracked)
        try:
            return await self._reader.with_owners(subject, inventory)
        except ApiError as error:
            if error.status != 403:
                raise
            return await self._reader.with_owners(subject, inventory, cached=True)

    async def before_notice(self, work: Work) -> list[Plan]:
        """A notice harms nothing, so what the watches bring is not read again for it."""
        return await self._with_reads(work, _reads)

    async def before_warning(self, work: Work) -> list[Plan]:
        """As for a notice. It reads all that the ending will rest on, so that none is announced that cannot happen."""
        return await self._with_reads(work, lambda plans: [read for p in plans if p.warn_at for read in p.reads])

    async def _with_reads(self, work: Work, needed: Callable[[list[Plan]], list[Read]]) -> list[Plan]:
        snapshot = await self.owners(work)
        while reads := needed(plans := work.replan(snapshot)):
            await self._reader.read(reads, snapshot.inventory)
            snapshot = await self._reader.with_owners(snapshot.subject, snapshot.inventory)
        return plans

    async def before_ending(self, work: Work, plan: Plan) -> list[Plan]:
        """Lists take time, so the subject and its owners are always read after them."""
        await self._policy_check.confirm(plan.snapshot)
        snapshot, inventory = plan.snapshot, self._store.inventory(plan.snapshot.subject, work.tracked)
        # The state of a group or an operator's job is not in the store, and may make the lists needless.
        reads = [
            read for read in plan.reads if read not in snapshot.reads and not (snapshot.group or snapshot.operator_job)
        ]
        trust_job = not work.retrying and _writes_to_job_first(plan)
        while True:
            await self._reader.read(reads, inventory)
            for owner in snapshot.read_owners:
                if not (trust_job and owner is snapshot.job):
                    inventory.forget(owner)
            if (live := await self._reader.reread(snapshot.subject, inventory)) is None:
                return []
            snapshot, plans = live, work.replan(live)
            endings = (each for each in plans if each.is_due and each.enforces)
            if not (reads := _reads(plans)) and (not trust_job or all(map(_writes_to_job_first, endings))):
                return plans
            trust_job = False


def _reads(plans: list[Plan]) -> list[Read]:
    return [read for plan in plans if plan.is_due for read in plan.reads]


def _writes_to_job_first(plan: Plan) -> bool:
    """Whether the Job need not be read, since the first write goes to it and fails unless our copy is current."""
    job = plan.snapshot.job
    if job is None or job.owner or not (plan.ending and plan.ending.effect is Action.FAIL_JOB):
        return False
    return first_target(plan.snapshot, plan.ending.effect) is job
