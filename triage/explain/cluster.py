"""Reads from a cluster what it takes to explain some workloads, with no more than a user's read rights."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime

from triage.explain.cluster_lists import DISCOVERY_GOOD_FOR, Lister, MissingError, no_such, stands_alone
from triage.explain.cluster_owners import OwnerReader
from triage.explain.controller_scopes import ControllerScope, controller_scopes
from triage.explain.explainer import Explainer, explainer_for
from triage.explain.finished_workloads import failure_of
from triage.explain.gone_workloads import gone_workloads
from triage.explain.in_force import Flags
from triage.explain.remarks import is_running_unready
from triage.explain.targets import Selection, Target, UnknownTypeError
from triage.kube import resources
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.errors import ApiError, KubeError
from triage.kube.reader import Reader, resource_for
from triage.kube.resources import EVENTS, JOBS, KNOWN, NAMESPACES, PODS, RECORDS, SCOPES
from triage.objects import CronJob, Job, Object, Pod
from triage.objects.owner import Replicated
from triage.plan import looks_healthy
from triage.plurals import listed
from triage.workloads import TYPED_KINDS, JobGroup, Read, read_of_pods, volume_look_ups
from triage.workloads.kind_names import KNOWN_NAMES

_READS_AT_ONCE = 8


async def read_cluster(
    access: Access, selection: Selection, flags: Flags, progress: Callable[[str], None]
) -> tuple[Explainer, Selection]:
    """An empty namespace means the context's own, which the returned selection names.

    Raises KubeError or UnknownTypeError.
    """
    async with Client(access) as client:
        if selection.namespace == "":
            selection = replace(selection, namespace=client.default_namespace)
        selection = await _resolved(selection, client)
        reader = _ClusterReader(Lister(client, selection.namespace, flags.kinds, progress))
        scopes = await reader.scopes(flags)  # first, since they say which kinds are operators' jobs
        if selection.named:
            await reader.named(selection.targets)
        else:
            await reader.everything(selection)
            await reader.events(named=False)
        scope = scopes.get(selection.namespace or "")
        await reader.policies(are_published=scope is not None and scope.is_complete)
        explainer = explainer_for(reader.inventory, scopes, flags)
        while reads := explainer.reads(selection):
            await reader.for_plans(reads)
        return explainer, selection


async def _resolved(selection: Selection, client: Client) -> Selection:
    kinds, silent = await client.discovery.kinds() if selection.has_other_types else ([], [])
    try:
        return selection.resolved([*KNOWN_NAMES, *kinds])
    except UnknownTypeError as error:
        if not silent:
            raise
        raise UnknownTypeError(f"{error} (it may be in {listed(silent, 3)}, which did not answer)") from None


class _ClusterReader:
    def __init__(self, lister: Lister) -> None:
        self.inventory, self.namespace = lister.inventory, lister.namespace
        self._client, self._reader, self._owners = lister.client, Reader(lister.client), OwnerReader(lister)
        self._list, self._list_ours, self._if_allowed = lister.list, lister.list_ours, lister.if_allowed
        self._lacks_other_pods = False  # `everything` listed only the pods that have the labels

    async def scopes(self, flags: Flags) -> dict[str, ControllerScope]:
        """Whether a controller still runs is judged by the real time, whatever `--now` says."""
        self.inventory.why_no_scopes = await self._list_ours(SCOPES)
        scopes = controller_scopes(self.inventory, datetime.now(UTC))
        self.inventory.workload_kinds = flags.kinds_with(scopes)
        return scopes

    async def named(self, targets: Sequence[Target]) -> None:
        """One that cannot be found is an error only if no record or Event tells of it either."""
        inventory, missing = self.inventory, dict[Target, KubeError]()
        for target in targets:
            try:
                await self._workload(target)
            except MissingError as error:
                missing[target] = error
            except ApiError as error:
                if error.status != 403 or target.type is not Object or target.among(inventory, self.namespace):
                    raise
                missing[target] = error
                inventory.forbidden.add((target.kind.group_kind, target.name))
        await self.events(named=True, whole=bool(missing))
        inventory.why_no_records = await self._list_ours(RECORDS)
        for target, reason in missing.items():
            if not gone_workloads(target, self.namespace, inventory):
                if isinstance(reason, MissingError):
                    reason.add_note(inventory.why_no_records)
                raise reason

    async def everything(self, selection: Selection) -> None:
        asked = {target.type for target in selection.targets}
        labels = selection.selector if asked <= {Pod} else ""
        await self._list(PODS, labels=labels)  # Even one that has succeeded can be held by a finalizer.
        self._lacks_other_pods = bool(labels)
        if not labels:
            self.inventory.kinds[PODS.kind] = ""
        for kind in TYPED_KINDS:
            resource, needed = KNOWN[kind.name], kind.type in asked
            optional = issubclass(kind.type, JobGroup) and not needed
            if kind.type is not Pod and (not optional or await self._client.discovery.serves(resource)):
                async with self._if_allowed(resource, needed=needed):
                    await self._list(resource)
                    self.inventory.kinds[kind.name] = ""
        if Object in asked or not asked:
            await self._owners.whole_kinds([target.kind for target in selection.targets if target.type is Object])

    async def _workload(self, target: Target) -> None:
        if target.type is Object:
            await self._owners.named(target)
            return
        found = await self._client.get(KNOWN[target.kind.kind], self.namespace, target.name)
        if found is None:
            raise no_such(target.kind.kind, target.name, self.namespace)
        self.inventory.add(found)
        if isinstance(found, Job):
            await self._pods_of(found)
        elif isinstance(found, JobGroup):
            await self._list(JOBS, labels=f"{found.NAME_LABEL}={target.name}")
            await self._list(PODS, labels=f"{found.NAME_LABEL}={target.name}")
        elif isinstance(found, CronJob):
            await self._list(JOBS)  # a CronJob's Jobs have no label to select them by
            await asyncio.gather(*(self._pods_of(job) for job in self.inventory.jobs_of(found) if not job.successful))

    async def for_plans(self, reads: list[Read]) -> None:
        async def read_some(pending: Iterator[Read]) -> None:
            for read in pending:
                async with (
                    nullcontext() if stands_alone(read, self.inventory) else self._if_allowed(resource_for(read))
                ):
                    await self._reader.read(self.inventory.unanswered(read), self.inventory)

        if self._lacks_other_pods and any(read.target.kind == Pod.KIND and not read.target.name for read in reads):
            await self._list(PODS)  # one list serves every Job and gang
            self.inventory.kinds[PODS.kind] = ""
        shared = iter(reads)
        await asyncio.gather(*(read_some(shared) for _ in range(_READS_AT_ONCE)))

    async def events(self, *, named: bool, whole: bool = False) -> None:
        """One list: of one object's events if no other has any that matter, or else of the namespace's.

        It must follow the pods' list, so that no pod is newer than its evidence.
        """
        now, inventory = datetime.now(UTC), self.inventory
        pods = inventory.all(Pod).values()
        troubled: list[Object] = [
            pod for pod in pods if not looks_healthy(pod, now) or (named and is_running_unready(pod))
        ]
        jobs = inventory.all(Job).values()
        troubled += [job for job in jobs if not job.decided and job.status.active < job.spec.parallelism]
        troubled += [each for each in inventory.owners.values() if isinstance(each, Replicated) and each.lacks_pods]
        pods_gone = whole or (named and any(map(failure_of, jobs)))
        if troubled or pods_gone:
            unplaced = (each for each in troubled if isinstance(each, Pod) and not each.spec.node_name)
            alone = len(troubled) == 1 and not pods_gone and not any(map(volume_look_ups, unplaced))
            async with self._if_allowed(EVENTS):
                await self._list(EVENTS, fields=f"involvedObject.uid={troubled[0].metadata.uid}" if alone else "")
        inventory.kinds[EVENTS.kind] = ""

    async def policies(self, *, are_published: bool) -> None:
        """If they are published, a team's own are read only to say which of them are invalid."""
        for resource in (resources.POLICIES,) if are_published else (resources.POLICIES, resources.CLUSTER_POLICIES):
            if are_published:
                await self._list_ours(resource)
            elif await self._client.discovery.serves(resource, DISCOVERY_GOOD_FOR):
                async with self._if_allowed(resource):
                    await self._list(resource)
        async with self._if_allowed(NAMESPACES):
            if self.namespace is None:
                await self._list(NAMESPACES)
            elif found := await self._client.get(NAMESPACES, None, self.namespace):
                self.inventory.add(found, NAMESPACES.kind)
            else:
                self.inventory.gaps.append(f"There is no namespace {self.namespace}.")

    async def _pods_of(self, job: Job) -> None:
        await self._list(PODS, labels=read_of_pods(job).labels)
        self.inventory.mark(read_of_pods(job))
