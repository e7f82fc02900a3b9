"""Taints suspect nodes and takes the taints off again, one write at a time."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import structlog

from triage.actions.gate import Gate
from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.controller.tasks import wait_until
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.listing import Query, items
from triage.kube.resources import NODES
from triage.objects import Node, convert
from triage.objects.node import Quarantine
from triage.objects.times import timestamp
from triage.plan.quarantine import Candidates, NodeChange, beginning, calls_for_taint, ending_of, obstacle_to
from triage.workloads import CompactNode, compact_node

_PAUSE_SECONDS = 0.5
_ASK_AGAIN = timedelta(seconds=5)  # about a taint that is held, and after a request that failed
_AFTER_DENIAL = timedelta(minutes=1)
_LIST_AGAIN = timedelta(seconds=15)  # after a list that showed less room than the watch did
# A write that got no answer may yet be carried out, until the API server's own timeout.
_MAY_LAND_WITHIN = timedelta(minutes=1)

log = structlog.get_logger()


class NodeQuarantine:
    """It also runs without --quarantine-nodes, to end the quarantines that an earlier controller began."""

    def __init__(self, store: Store, gate: Gate, settings: Settings, paused: Callable[[], str]) -> None:
        """`paused` says why the whole cluster is paused, if it is."""
        self._store, self._gate, self._settings, self._paused = store, gate, settings, paused
        self._candidates = Candidates()
        # The open quarantines as they were last read or written, by the node's name and time of creation.
        self._open: dict[tuple[str, datetime], Quarantine] = {}
        self._unanswered: dict[str, datetime] = {}  # when each node's taint was sent
        self._list_at = datetime.now(UTC)
        self._told: dict[str, str] = {}  # why each candidate has no taint, as it was last logged
        self._has_told_of_denial = False

    async def run(self) -> None:
        while True:
            self._store.nodes.needs_quarantine_check.clear()
            again = await self._check()
            await asyncio.sleep(_PAUSE_SECONDS)
            await wait_until(self._store.nodes.needs_quarantine_check, again)

    async def _check(self) -> datetime | None:
        """Return when to look again even if nothing changes."""
        if not self._gate.leading():
            self._open, self._candidates = {}, Candidates()
            return None
        times, pause = [], timedelta(0)
        for step in (self._end_quarantines, self._begin_quarantines):
            try:
                times += await step()
            except (KubeError, RefusedError) as error:
                pause = max(pause, self._pause_after(error))
        if pause:
            await asyncio.sleep(pause.total_seconds())
        return datetime.now(UTC) if pause else min(times, default=None)

    def _pause_after(self, error: KubeError | RefusedError) -> timedelta:
        if isinstance(error, ChangedError):
            return timedelta(seconds=_PAUSE_SECONDS)
        if isinstance(error, RefusedError) or not error.is_denial:
            log.info("will retry a write to a node", error=str(error))
            return _ASK_AGAIN
        if not self._has_told_of_denial:
            log.warning("cannot write to nodes", why=str(error), effect="no taint is added or removed")
        self._has_told_of_denial = True
        return _AFTER_DENIAL

    async def _end_quarantines(self) -> list[datetime]:
        """A pause or a stale watch never keeps a taint on, and neither does a failed write to another node."""
        last_seen, self._open, errors = self._open, {}, []
        for node in () if self._gate.dry_run else list(self._store.nodes.by_name.values()):
            key = node.name, node.created
            latest = max(filter(None, (node.quarantine, last_seen.get(key))), key=lambda each: each.since, default=None)
            if latest and latest.is_open:
                self._open[key] = latest
            watch_may_lag = node.name in self._unanswered or self._open.get(key) not in (None, node.quarantine)
            try:
                if watch_may_lag or ending_of(node, datetime.now(UTC)):
                    await self._write(node.name, self._ending)
            except (KubeError, RefusedError) as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return [each.until for each in self._open.values()]

    def _ending(self, node: CompactNode) -> NodeChange | None:
        change = ending_of(node, datetime.now(UTC), self._open.get(key := (node.name, node.created)))
        if node.quarantine and node.quarantine.is_open:
            self._open[key] = node.quarantine
        elif change is None:
            self._open.pop(key, None)  # it is over, or a person has removed the annotation and kept the taint
        return change

    async def _begin_quarantines(self) -> list[datetime]:
        if not self._settings.quarantine_nodes:
            return []
        now, watched = datetime.now(UTC), self._store.nodes.by_name
        due = [each.suspicion.node for each in self._candidates.due(self._store.suspects, watched, now)]
        self._told = {name: why for name, why in self._told.items() if name in due}
        self._unanswered = {name: at for name, at in self._unanswered.items() if now - at < _MAY_LAND_WITHIN}
        free = [name for name in due if self._may_taint(watched[name], watched, set())]
        if free and now >= self._list_at:
            await self._taint(free)
        times = [time if time > now else now + _ASK_AGAIN for time in self._candidates.due_at.values()]
        return times + [each.until for each in self._open.values()]

    async def _taint(self, names: list[str]) -> None:
        """The cap is counted on a live list, since the watch may lack the latest taints."""
        listed = {node.metadata.name: compact_node(node) async for node in items(self._gate.client, Query(NODES))}
        tainted: set[str] = set()
        for name in names:
            if name in listed and await self._write(name, partial(self._beginning, listed, tainted)):
                tainted.add(name)
        if len(tainted) < len(names):
            self._list_at = datetime.now(UTC) + _LIST_AGAIN

    def _beginning(self, listed: dict[str, CompactNode], tainted: set[str], node: CompactNode) -> NodeChange | None:
        suspect, now = self._store.suspects.get(node.name), datetime.now(UTC)
        if not (suspect and now >= suspect.confirmed_at and calls_for_taint(suspect, node)):
            return None
        if (node.name, node.created) in self._open or not self._may_taint(node, listed, tainted):
            return None
        return beginning(suspect.suspicion.cause, self._settings.quarantine_duration, now)

    def _may_taint(self, node: CompactNode, nodes: dict[str, CompactNode], tainted: set[str]) -> bool:
        """If not, the reason is logged once."""
        store, settings, also = self._store, self._settings, tainted | self._unanswered.keys()
        why = obstacle_to(node, nodes.values(), store.suspects, also, settings.quarantine_max_percent)
        why = why or self._gate.hold_on_taints(self._paused(), settings.namespaces)
        why = why or ("" if store.nodes.is_current() else "the watch on nodes is not current")
        if why and self._told.get(node.name) != why:
            log.info("node is not quarantined", node=node.name, why=why)
            self._told[node.name] = why
        return not why

    async def _write(self, name: str, decide: Callable[[CompactNode], NodeChange | None]) -> bool:
        """Read the node, and make the change that it calls for as it is now. Return whether there was one."""
        whole = await self._gate.client.request(dict[str, Any], "GET", NODES.path(name=name))
        node = compact_node(convert(whole, Node))
        if (change := decide(node)) is None:
            return False
        try:
            await self._gate.change_node(whole, change)
        except KubeError as error:
            if change.taint and not error.changed_nothing:
                self._unanswered[name] = datetime.now(UTC)
            raise
        self._has_told_of_denial = False
        if change.taint:
            self._open[name, node.created] = change.quarantine
            log.warning("node is quarantined", node=name, cause=change.why, until=timestamp(change.quarantine.until))
        else:
            self._open.pop((name, node.created), None)
            log.info("quarantine is over", node=name, why=change.why)
        return True
