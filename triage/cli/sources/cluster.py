"""Reads from a cluster what it takes to explain some workloads, with no more than a user's read rights."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from triage.cli.explaining.aftermath import failure_of
from triage.cli.explaining.inventory import Inventory
from triage.cli.explaining.targets import Target
from triage.cli.sources.dumps import store
from triage.controller.admission import looks_healthy
from triage.kube import resources
from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.errors import ApiError, KubeError
from triage.kube.listing import Query, pages
from triage.kube.resources import CRON_JOBS, EVENTS, JOB_SETS, JOBS, NAMESPACES, PODS, REPLICA_SETS, Resource
from triage.objects import CronJob, Job, JobSet, Object, Pod

_RESOURCES: dict[type[Object], Resource[Any]] = {Pod: PODS, Job: JOBS, CronJob: CRON_JOBS, JobSet: JOB_SETS}
_OWNERS = {(each.api_version, each.kind): each for each in (*_RESOURCES.values(), REPLICA_SETS)}
_SET_NAME = "jobset.sigs.k8s.io/jobset-name"
_LONGEST_CHAIN = 6
_WITHOUT = {
    "events": "so faults of volumes, sandboxes and refused pods do not show",
    "triagepolicies": "so other rules may apply",
    "clustertriagepolicies": "so other rules may apply",
}


async def read_cluster(
    access: Access,
    targets: Sequence[Target],
    namespace: str | None,
    labels: str,
    progress: Callable[[str], None],
) -> tuple[Inventory, str | None]:
    """With `namespace` empty, read the context's own; with None, all. Return the one read. Raises KubeError."""
    async with Client(access) as client:
        reader = _Reader(client, client.default_namespace if namespace == "" else namespace, progress)
        named = [target for target in targets if target.name]
        for target in named:
            await reader.workload(target)
        if not named:
            await reader.everything(labels if all(target.kind is Pod for target in targets) else "", targets)
        await reader.events(named=bool(named))  # after the pods, so that none is newer than its evidence
        await reader.policies()
        return reader.inventory, reader.namespace


class _Reader:
    def __init__(self, client: Client, namespace: str | None, progress: Callable[[str], None]) -> None:
        self.inventory, self.namespace = Inventory(), namespace
        self._client, self._progress = client, progress

    async def everything(self, labels: str, targets: Sequence[Target]) -> None:
        await self._list(PODS, labels=labels, fields="status.phase!=Succeeded")
        asked = {_RESOURCES[target.kind] for target in targets}
        for resource in (JOBS, CRON_JOBS, JOB_SETS):
            if resource is JOB_SETS and resource not in asked and not await self._client.serves(resource):
                continue
            async with self._if_allowed(resource, needed=resource in asked):
                await self._list(resource)

    async def workload(self, target: Target) -> None:
        resource = _RESOURCES[target.kind]
        found = await self._client.get(resource, self.namespace, target.name)
        if found is None:
            raise KubeError(f"there is no {resource.kind} {target.name} in namespace {self.namespace}")
        self.inventory.add(found)
        if isinstance(found, Job):
            await self._pods_of([found])
        elif isinstance(found, JobSet):
            await self._list(JOBS, labels=f"{_SET_NAME}={target.name}")
            await self._list(PODS, labels=f"{_SET_NAME}={target.name}")
        elif isinstance(found, CronJob):
            await self._list(JOBS)  # a CronJob's Jobs have no label to select them by
            await self._pods_of([job for job in self.inventory.jobs_of(found) if not job.successful])
        await self._owners_of(found)

    async def events(self, *, named: bool) -> None:
        """One list: of one object's events if no other has any that matter, or else of the namespace's."""
        now, inventory = datetime.now(UTC), self.inventory
        troubled: list[Object] = [pod for pod in inventory.pods.values() if not looks_healthy(pod, now)]
        jobs = inventory.jobs.values()
        troubled += [job for job in jobs if not job.decided and job.status.active < job.spec.parallelism]
        pods_gone = named and any(map(failure_of, jobs))
        if troubled or pods_gone:
            alone = len(troubled) == 1 and not pods_gone
            async with self._if_allowed(EVENTS):
                await self._list(EVENTS, fields=f"involvedObject.uid={troubled[0].metadata.uid}" if alone else "")

    async def policies(self) -> None:
        for resource in (resources.POLICIES, resources.CLUSTER_POLICIES):
            if await self._client.serves(resource):
                async with self._if_allowed(resource):
                    await self._list(resource, cluster_wide=resource is resources.CLUSTER_POLICIES)
        async with self._if_allowed(NAMESPACES, quietly=True):  # a policy that needs the labels says so itself
            if self.namespace is None:
                await self._list(NAMESPACES)
            elif found := await self._client.get(NAMESPACES, None, self.namespace):
                self.inventory.add(found, NAMESPACES.kind)
            else:
                self.inventory.gaps.append(f"There is no namespace {self.namespace}.")

    async def _pods_of(self, jobs: Iterable[Job]) -> None:
        """By name, since a Job with a manual selector has no label of its UID."""
        names = sorted(job.metadata.name for job in jobs)
        for start in range(0, len(names), 50):
            await self._list(PODS, labels=f"job-name in ({','.join(names[start : start + 50])})")

    async def _owners_of(self, obj: Object) -> None:
        for _ in range(_LONGEST_CHAIN):
            owner = obj.owner
            resource = _OWNERS.get((owner.api_version, owner.kind)) if owner else None
            found = None
            if owner and resource:
                async with self._if_allowed(resource):
                    found = await self._client.get(resource, self.namespace, owner.name)
            if found is None or resource is None:
                return
            self.inventory.add(obj := found, resource.kind)

    async def _list(self, resource: Resource[Any], *, cluster_wide: bool = False, **selectors: str) -> None:
        query = Query(resource, None if cluster_wide else self.namespace, **selectors)
        count = 0
        async for page, _ in pages(self._client, query):
            for raw in page:
                try:
                    store(raw, resource.api_version, resource.kind, self.inventory)
                except ValueError as error:
                    self.inventory.gaps.append(f"Left out one of the {resource.plural}: {error}.")
            count += len(page)
            self._progress(f"Reading {resource.plural}: {count:,}")

    @asynccontextmanager
    async def _if_allowed(
        self, resource: Resource[Any], *, needed: bool = False, quietly: bool = False
    ) -> AsyncIterator[None]:
        try:
            yield
        except ApiError as error:
            if error.status == 404 and resource is JOB_SETS:
                raise KubeError("this cluster has no JobSets: their API is not installed") from error
            if error.status != 403 or needed:
                raise
            if not quietly:
                without = _WITHOUT.get(resource.plural, "so their state and verdicts do not show")
                self.inventory.gaps.append(f"You may not read {resource.plural}, {without}.")
