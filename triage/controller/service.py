"""Puts the controller together and runs it until it is told to stop."""

import asyncio
import contextlib
import signal
import socket
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import structlog

from triage.actions.budgets import Budgets
from triage.actions.executor import Executor
from triage.actions.gate import Gate
from triage.controller.claim_look_ups import ClaimLookUps
from triage.controller.due_endings import DueEndings
from triage.controller.due_notices import DueNotices
from triage.controller.due_warnings import DueWarnings
from triage.controller.key_states import KeyStates
from triage.controller.known_obstacles import KnownObstacles
from triage.controller.last_look import LastLook
from triage.controller.node_quarantine import NodeQuarantine
from triage.controller.node_suspicion import NodeSuspicion
from triage.controller.obstacle_checks import ObstacleChecks
from triage.controller.policy_check import PolicyCheck
from triage.controller.policy_files import PolicyFiles
from triage.controller.policy_resources import PolicyResources
from triage.controller.published_policies import PublishedPolicies
from triage.controller.queue import WorkQueue
from triage.controller.reconcile import Reconciler
from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.controller.tasks import vital
from triage.controller.telling import Telling
from triage.controller.watches import Watches
from triage.controller.workers import Workers
from triage.controller.workload_locks import WorkloadLocks
from triage.kube.client import Client
from triage.kube.credentials import Access, own_namespace
from triage.kube.election import Election
from triage.kube.reader import OWNER_PATIENCE, Reader
from triage.plan import DEFAULT_NAMESPACES
from triage.plan.breaker import Breaker
from triage.policy.library import Library, Scope
from triage.telemetry.metrics import Health, Metrics
from triage.telemetry.server import serving

# From SIGTERM until the process has ended. An ending that is cut off is finished by the next controller.
STOP_SECONDS = 5
_DRAIN_SECONDS = 3  # of those, for the work in hand, and then for records and messages
_RESIGN_SECONDS = 1

log = structlog.get_logger()


class Service:
    def __init__(self, settings: Settings, library: Library, files: PolicyFiles) -> None:
        self._settings, self._library, self._files = settings, library, files
        library.switched_off = settings.switched_off
        self._metrics = Metrics(self._health)
        self._queue = WorkQueue()
        self._store = Store(
            self._queue.add, self._queue.add_slowly, settings.workload_kinds, namespaced=settings.namespaced
        )
        self._election: Election | None = None

    async def run(self, on_signal: Callable[[], None] = lambda: None) -> None:
        """Return on SIGTERM or SIGINT, which `on_signal` hears at once. If any task dies, so does the process."""
        stop = asyncio.Event()

        def begin_to_stop() -> None:
            stop.set()
            on_signal()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, begin_to_stop)
        async with contextlib.AsyncExitStack() as stack:
            # A credential plugin may hang, so a signal cancels the sign-in, which ends the plugin.
            signing_in, stopping = asyncio.create_task(self._sign_in(stack)), asyncio.create_task(stop.wait())
            stopping.add_done_callback(lambda _: signing_in.cancel())
            stack.callback(stopping.cancel)
            await asyncio.wait([signing_in])
            if not signing_in.cancelled():
                await self._serve(signing_in.result(), stack, stop)
        log.info("stopped")

    async def _sign_in(self, stack: contextlib.AsyncExitStack) -> Client:
        settings, on_error = self._settings, self._metrics.count_api_error
        access = Access(settings.kubeconfig, settings.context)
        client = await stack.enter_async_context(Client(access, settings.requests_per_second, on_error))
        if settings.leader_elect:
            self._election = Election(
                await stack.enter_async_context(Client(access, on_error=on_error)),
                settings.lease_namespace or own_namespace() or client.default_namespace,
                settings.lease_name,
                f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}",
                int(settings.lease_duration.total_seconds()),
            )
        return client

    async def _serve(self, client: Client, stack: contextlib.AsyncExitStack, stop: asyncio.Event) -> None:
        settings = self._settings
        self._assemble(client)
        port = await stack.enter_async_context(
            serving(*settings.listen, self._metrics.registry, self._workers.trouble, self._watches.unreadiness)
        )
        log.info("started", server=client.server, port=port, dry_run=settings.dry_run)
        await self._run_until(stop)
        if self._election:
            await self._election.resign(_RESIGN_SECONDS)

    def _assemble(self, client: Client) -> None:
        settings, store, metrics, started = self._settings, self._store, self._metrics, datetime.now(UTC)
        if settings.namespaced and not settings.namespaces:
            settings = replace(settings, namespaces=(client.default_namespace,))
        protected = settings.protected_namespaces
        if protected is None:
            protected = (*DEFAULT_NAMESPACES, *filter(None, [own_namespace()]))
        self._published = PublishedPolicies(client, self._library, store, settings, frozenset(protected), self._leading)
        self._policies = PolicyResources(
            client, self._library, lambda: self._leading() and not settings.dry_run, self._on_policy_change
        )
        self._watches = Watches(client, store, self._policies, settings, self._forget_namespace)
        self._gate = gate = Gate(
            client,
            dry_run=settings.dry_run,
            protected_namespaces=frozenset(protected),
            budgets=Budgets(settings.namespace_budget, settings.cluster_budget),
            breaker=Breaker(settings.breaker_namespaces, settings.breaker_window, datetime.now(UTC)),
            leading=self._leading,
            staleness=self._watches.staleness,
        )
        reader = Reader(client, OWNER_PATIENCE)
        self._telling = telling = Telling(reader, store, gate, metrics, settings)
        notifier = telling.notifier
        obstacles = KnownObstacles(self._queue.add)
        self._states = KeyStates(store, gate, metrics, telling.stuck_pods, telling.promises, obstacles, started)
        self._suspicion = NodeSuspicion(store, self._states, self._published.wake, telling.tell_of_nodes)
        self._quarantine = NodeQuarantine(store, gate, settings, self._cluster_pause)
        last_look = LastLook(store, reader, PolicyCheck(client, self._policies, self._library, settings))
        executor = Executor(gate, reader, notifier, telling.telemetry, self._scope_of, settings.diagnosis_options)
        locks = WorkloadLocks(self._queue.add)
        notices = DueNotices(self._states, last_look, gate, notifier)
        endings = DueEndings(self._states, last_look, gate, executor, notices, locks, metrics, obstacles)
        self._reconciler = Reconciler(
            store,
            self._states,
            self._library,
            reader,
            ClaimLookUps(store, reader, self._queue.add),
            gate,
            endings,
            notices,
            DueWarnings(self._states, last_look, gate, notices, notifier, telling.episodes, telling.promises),
            ObstacleChecks(obstacles, last_look),
            self._queue.rest,
            self._published.note_fault,
            telling.missed_endings.keep,
            settings.diagnosis_options,
        )
        self._workers = Workers(self._queue, store, self._reconciler)
        metrics.set_leading(self._leading())

    def _scope_of(self, namespace: str) -> Scope:
        known = self._store.namespaces.get(namespace)
        return self._library.scope(namespace, known.metadata.labels if known else None)

    def _cluster_pause(self) -> str:
        return next((f"policy {each.name} is paused" for each in self._library.policies(None) if each.paused), "")

    async def _run_until(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(vital(self._policies.run))]

            def on_synced() -> None:
                # The breaker and the suspect nodes must be complete before the first ending is considered.
                self._reconciler.observe_all()
                self._suspicion.update()
                self._telling.on_leadership()
                tasks.append(group.create_task(vital(self._telling.run)))
                tasks.append(group.create_task(self._workers.run()))
                tasks.append(group.create_task(vital(self._published.run)))
                tasks.append(group.create_task(vital(self._suspicion.run)))
                tasks.append(group.create_task(vital(self._quarantine.run)))
                if self._election:  # a replica that cannot see the cluster must not keep the lease from one that can
                    tasks.append(group.create_task(vital(partial(self._election.run, self._on_leadership))))
                log.info("watching", namespaces=list(self._settings.namespaces) or "all")

            tasks.append(group.create_task(self._watches.run(on_synced)))
            if self._settings.rules:
                tasks.append(group.create_task(vital(partial(self._files.run, self._wake_all))))
            await stop.wait()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await self._workers.drain()
                    await self._telling.flush()
            for task in tasks:
                task.cancel()

    def _leading(self) -> bool:
        return self._election is None or self._election.leading

    def _on_leadership(self) -> None:
        self._metrics.set_leading(self._leading())
        self._telling.on_leadership()
        self._store.nodes.needs_judging.set()
        self._store.nodes.needs_quarantine_check.set()
        self._wake_all()

    def _forget_namespace(self, name: str) -> None:
        self._metrics.forget_namespace(name)
        self._telling.forget_namespace(name)

    def _on_policy_change(self, namespace: str | None) -> None:
        self._store.wake_namespace(namespace)
        self._published.wake(namespace)

    def _wake_all(self) -> None:
        self._on_policy_change(None)
        self._policies.wake()

    def _health(self) -> Health:
        return Health(
            leading=self._leading(),
            queue_depth=len(self._queue),
            watch_ages=self._watches.ages(),
            policies=list(self._policy_validity()),
            held=self._states.held,
            open_breakers=self._gate.breaker.open_causes(datetime.now(UTC)),
            unfinished=self._states.unfinished,
            suspect_nodes={node: each.suspicion.cause for node, each in self._suspicion.confirmed.items()},
        )

    def _policy_validity(self) -> Iterator[tuple[str, str, bool]]:
        library = self._library
        for source in library.good | library.invalid:
            good = library.good.get(source)
            namespaces = {policy.namespace or "" for policy in good.policies} if good else library.invalid[source].scope
            for namespace in namespaces or {""}:
                yield namespace, source, source not in library.invalid and not library.overfull(namespace)
