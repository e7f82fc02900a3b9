"""The one gate for every write to a workload or a node. It applies dry run, leadership, the budgets and the breaker."""

import time
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from triage.actions.budgets import Budgets
from triage.kube.client import Client
from triage.kube.errors import KubeError, RefusedError
from triage.kube.writes import Writer
from triage.objects import Condition, Job, Object, Pod, convert
from triage.objects.node import QUARANTINE, Taint
from triage.plan import Hold, Outcome, Plan, Step, Write, ending_name
from triage.plan.breaker import Breaker
from triage.plan.node_holds import NODE_HOLD, is_retry_from_suspect_node
from triage.plan.quarantine import NodeChange, taint_of
from triage.recent import Recent


@dataclass(frozen=True, slots=True)
class Gate:
    """A write that the gate does not let through raises RefusedError."""

    client: Client
    dry_run: bool
    protected_namespaces: Set[str]
    budgets: Budgets
    breaker: Breaker
    leading: Callable[[], bool]
    staleness: Callable[[str], str]  # says what is wrong with our view of a namespace, if anything is
    first_endings: Recent[str, tuple[datetime, str]] = field(default_factory=lambda: Recent(4096))  # as in Clocks

    @property
    def _writer(self) -> Writer:
        return Writer(self.client, self.check_may_write)

    def hold(self, plan: Plan) -> Hold | None:
        """What keeps the plan's ending from beginning now. An audit or a dry run heeds only `access` and `node`."""
        if not (plan.match and plan.ending):
            return None
        if self.dry_run or not plan.enforces:
            return plan.hold if plan.hold and plan.hold.reason in ("access", NODE_HOLD) else None
        namespace, cause = plan.snapshot.namespace, plan.diagnosis.cause
        if stale := self.staleness(namespace):
            return Hold("stale", stale, 2)
        if plan.hold:
            return plan.hold
        # A corrected CronJob's old run is not held, or it could keep the breaker open by itself.
        is_exempt = plan.match.rule.match.superseded or is_retry_from_suspect_node(plan)
        if self.breaker.holds_fault(plan.diagnosis, datetime.now(UTC)) and not is_exempt:
            return Hold("breaker", f"{cause} has appeared in many namespaces at once, which looks like an outage", 15)
        if not plan.ending.part_of and (wait := self.budgets.wait(namespace, time.monotonic())):
            return Hold("budget", "too many workloads have been ended in the last minute", wait)
        return None

    async def begin(self, plan: Plan, step: Step) -> Object:
        """Take the first step of an ending, which spends from the budgets unless it goes with an earlier one."""
        if plan.outcome is not Outcome.END or plan.wait or plan.reads or not plan.ending:
            raise RefusedError("the plan is not ready to end anything")
        if hold := self.hold(plan):
            raise RefusedError(hold.why)
        if step.verdict.part_of:
            return await self.take(step)
        namespace, name = plan.snapshot.namespace, ending_name(plan)
        self.budgets.spend(namespace, time.monotonic())
        self.first_endings[name] = step.verdict.time, plan.ending.key
        try:
            return await self.take(step)
        except (KubeError, RefusedError) as error:
            self.first_endings.pop(name, None)
            if isinstance(error, RefusedError) or error.changed_nothing:
                self.budgets.spend(namespace, time.monotonic(), -1)
            raise

    async def take(self, step: Step) -> Object:
        """Write one step of an ending, and return the object as the write left it."""
        if step.target.metadata.namespace in self.protected_namespaces:
            raise RefusedError("its namespace is protected")
        if step.write in (Write.DELETE, Write.FORCE_DELETE):
            return await self._writer.delete(step.target, force=step.write is Write.FORCE_DELETE)
        if step.write is Write.DEADLINE:
            return await self._writer.set_deadline(step.target)
        if step.write is Write.MERGE:
            return await self._writer.merge(step.target, step.patch, step.annotations)
        return await self._writer.patch(step.target, step.conditions, step.annotations, step.status)

    async def set_conditions(self, obj: Pod | Job, conditions: Sequence[Condition]) -> None:
        await self._writer.patch(obj, conditions, {}, {})

    def hold_on_taints(self, paused: str, namespaces: Sequence[str]) -> str:
        """Why no node may be tainted now. `namespaces` are those that are watched, and none means all."""
        stale = next(filter(None, map(self.staleness, namespaces or ("",))), "")
        return paused or stale or ("this is a dry run" if self.dry_run else "")

    async def change_node(self, node: Mapping[str, Any], change: NodeChange) -> None:
        """`node` is as the API server gave it, so that the other taints are written back with every field."""
        ours = taint_of(change.quarantine)
        others = [each for each in node.get("spec", {}).get("taints") or () if convert(each, Taint) != ours]
        annotations = {QUARANTINE: msgspec.json.encode(change.quarantine).decode()}
        await self._writer.set_taints(node, [*others, ours] if change.taint else others, annotations)

    def check_may_write(self) -> None:
        """The client calls this at the last moment before it sends a write."""
        if self.dry_run or not self.leading():
            raise RefusedError("this is a dry run" if self.dry_run else "this replica is not the leader")
