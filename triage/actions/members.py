"""Finds the members of a gang on the cluster."""

from dataclasses import replace
from datetime import datetime

from triage.actions.gangs import Gang
from triage.diagnosis.model import Snapshot
from triage.kube.listing import Query, items
from triage.kube.live import Live
from triage.kube.resources import JOBS, PODS
from triage.objects import Job, Pod


async def gang_members(live: Live, namespace: str, gang: Gang, until: datetime | None) -> list[Snapshot]:
    """A snapshot for each pod that has no Job and has not ended, each pod of an undecided Job, and each such Job that
    has no pod. What was created after `until` belongs to another run.

    A Spark driver comes first, since it would replace any executor that is ended before it.
    """

    def in_time(obj: Pod | Job) -> bool:
        return until is None or obj.created <= until

    pods = [
        pod
        async for pod in items(live.client, Query(PODS, namespace, labels=gang.selector))
        if gang.includes(pod) and (in_time(pod) or gang.is_of_driver(pod))
    ]
    pods.sort(key=lambda pod: (not gang.is_driver(pod), pod.created, pod.metadata.name))
    with_pods = {owner.uid for pod in pods if (owner := pod.controller(Job))}
    jobs: dict[str, Snapshot] = {}
    async for job in items(live.client, Query(JOBS, namespace)):
        if job.decided or job.deleting:
            continue
        belongs = job.metadata.uid in with_pods or (in_time(job) and gang.includes(job))
        if belongs and (found := await live.around(job, job)):
            jobs[job.metadata.uid] = found

    members = []
    for pod in pods:
        if (owner := pod.controller(Job)) is None:
            members += [] if pod.finished or pod.deleting else [Snapshot(pod)]
        elif owner.uid in jobs:
            members.append(replace(jobs[owner.uid], subject=pod))
    return members + [found for uid, found in jobs.items() if uid not in with_pods]
