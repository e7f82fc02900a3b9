"""Reads pods and their owners as they are now, for when a cached view will not do."""

import asyncio
from dataclasses import replace
from typing import Any, TypeVar

from triage.diagnosis.model import Snapshot
from triage.kube.client import Client
from triage.kube.errors import ApiError
from triage.kube.resources import CRON_JOBS, JOB_SETS, JOBS, PODS, REPLICA_SETS, Resource
from triage.objects import CronJob, Job, JobSet, Object, OwnerReference, Pod
from triage.recent import Recent

T = TypeVar("T", bound=Object)

# Owners that often have an owner of their own, and that we are allowed to read.
_CLIMBABLE: tuple[Resource[Any], ...] = (JOB_SETS, PODS, REPLICA_SETS)
_LONGEST_CHAIN = 6


class Live:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._owners: Recent[str, OwnerReference | None] = Recent(4096)

    async def read(self, resource: Resource[T], namespace: str, reference: OwnerReference | None) -> T | None:
        """Return None unless that very object exists: another that has taken its name does not count."""
        found = await self.client.get(resource, namespace, reference.name) if reference else None
        return found if found and reference and found.metadata.uid == reference.uid else None

    async def reread(self, subject: Pod | Job, job: Job | None = None) -> Snapshot | None:
        """The subject and its owners, with no evidence. None if it, its Job or its JobSet is gone.

        A pod's `job`, if given, is taken as it is.
        """
        namespace = subject.metadata.namespace
        if isinstance(subject, Job):
            job = await self.read(JOBS, namespace, subject.reference)
            return await self.around(job, job) if job else None
        owner = subject.controller(Job)
        read_pod = self.read(PODS, namespace, subject.reference)
        if job is None:
            pod, job = await asyncio.gather(read_pod, self.read(JOBS, namespace, owner))
        else:
            pod = await read_pod
        if pod is None and subject.deleting:
            pod = subject  # it can no longer recover, so what we last saw of it stands
        return (
            await self.around(pod, job) if pod and pod.controller(Job) == owner and bool(job) == bool(owner) else None
        )

    async def around(self, subject: Pod | Job, job: Job | None) -> Snapshot | None:
        """Add the Job's own owner. None if that is a JobSet and is gone."""
        if job is None:
            return Snapshot(subject)
        namespace = job.metadata.namespace
        job_set = await self.read(JOB_SETS, namespace, job.controller(JobSet))
        if job.controller(JobSet) and job_set is None:
            return None
        cron_job = await self.read(CRON_JOBS, namespace, job.controller(CronJob))
        return Snapshot(subject, job=job, cron_job=cron_job, job_set=job_set)

    async def with_ancestors(self, snapshot: Snapshot) -> Snapshot:
        """Follow the owner chain as far as we can read it. Each owner is read once."""
        while (owners := snapshot.owners) and len(owners) < _LONGEST_CHAIN:
            top = owners[-1]
            if snapshot.job_set and top.uid == snapshot.job_set.metadata.uid:
                break
            above = await self._owner_of(snapshot.namespace, top)
            if above is None or above in owners:
                break
            snapshot = replace(snapshot, ancestors=(*snapshot.ancestors, above))
        return snapshot

    async def _owner_of(self, namespace: str, reference: OwnerReference) -> OwnerReference | None:
        kind = (reference.api_version, reference.kind)
        resource = next((each for each in _CLIMBABLE if (each.api_version, each.kind) == kind), None)
        if resource is None:
            return None
        key = f"{namespace}/{reference.uid}"
        if key not in self._owners:
            try:
                found = await self.read(resource, namespace, reference)
            except ApiError as error:
                if error.status != 403:
                    raise
                return None
            self._owners[key] = found.owner if found else None
        return self._owners[key]
