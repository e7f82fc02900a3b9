"""Writes one Event on a Node for each time that it becomes suspect."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

import structlog

from triage.kube.client import Client
from triage.kube.errors import KubeError, RefusedError
from triage.kube.listing import Query, items
from triage.kube.resources import EVENTS
from triage.notices.event_sink import post_event
from triage.notices.notice import notice_name
from triage.objects import Node
from triage.plan.node_failures import WINDOW
from triage.plan.suspect_nodes import Suspect

REASON = "TriageSuspectNode"
_NAMESPACE = "default"  # where Kubernetes keeps the Events of objects that have no namespace
_RETRY_SECONDS = 15

log = structlog.get_logger()


class NodeEvents:
    def __init__(self, client: Client, guard: Callable[[], None]) -> None:
        self._client, self._guard = client, guard
        self._suspects: Mapping[str, Suspect] = {}
        self._told: dict[str, datetime] = {}  # by node, when the suspicion that has been told of was found
        self._has_news = asyncio.Event()
        self._leading_since = datetime.now(UTC)
        self._has_told_of_denial = False

    def put(self, suspects: Mapping[str, Suspect]) -> None:
        self._suspects = suspects
        self._told = {node: since for node, since in self._told.items() if node in suspects}
        if self._untold():
            self._has_news.set()

    def on_leadership(self) -> None:
        self._leading_since = datetime.now(UTC)

    async def run(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            if not all([await self._tell(each) for each in self._untold()]):
                await asyncio.sleep(_RETRY_SECONDS)
                self._has_news.set()

    def _untold(self) -> list[Suspect]:
        return [each for node, each in self._suspects.items() if self._told.get(node) != each.since]

    async def _tell(self, suspect: Suspect) -> bool:
        """Return False if it is worth trying again."""
        node, began = suspect.suspicion.node, min(each.onset for each in suspect.counted)
        # The kubelet also gives the name as the UID, and `kubectl describe node` looks for that.
        about = {"apiVersion": Node.API_VERSION, "kind": Node.KIND, "name": node, "uid": node}
        message = (
            f"Pods of {suspect.suspicion.workloads} workloads in {len(suspect.namespaces)} namespaces could not start "
            f"on this node, most of them for {suspect.suspicion.cause}, and the fault is not spread over the cluster."
        )
        try:
            # The last leader may have known of earlier failures, whose pods have gone.
            if not await self._has_event(node, began - WINDOW if began <= self._leading_since else began):
                name = notice_name(node, began.replace(microsecond=0).isoformat())
                await post_event(self._client, self._guard, _NAMESPACE, name, about, "Warning", REASON, message)
        except RefusedError:
            return True  # the next leader tells
        except KubeError as error:
            if not error.is_denial:
                return False
            if not self._has_told_of_denial:
                log.warning("suspect nodes get no Event", why=str(error))
            self._has_told_of_denial = True
        self._told[node] = suspect.since
        return True

    async def _has_event(self, node: str, since: datetime) -> bool:
        """Without the right to list, only the Event's name keeps it from being written twice."""
        query = Query(EVENTS, _NAMESPACE, f"involvedObject.kind=Node,involvedObject.name={node},reason={REASON}")
        try:
            return any([each.last >= since async for each in items(self._client, query)])
        except KubeError as error:
            if error.is_denial:
                return False
            raise
