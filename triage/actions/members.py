"""Finds the members of a gang on the cluster."""

from datetime import datetime

from triage.actions.gangs import Gang
from triage.diagnosis.model import Snapshot
from triage.kube.listing import Query, items
from triage.kube.live import Live
from triage.kube.resources import JOBS, PODS
from triage.objects import Job


async def gang_members(live: Live, namespace: str, gang: Gang, until: datetime | None) -> list[Snapshot]:
    """One snapshot for each member pod that has no Job and has not ended, and for each pod of an undecided Job.

    A Spark driver comes first, since it would replace any executor that is ended before it.
    """
    query = Query(PODS, namespace, labels=gang.selector)
    pods = [
        pod async for pod in items(live.client, query) if gang.includes(pod) and pod.created <= (until or pod.created)
    ]
    pods.sort(key=lambda pod: (pod.metadata.labels.get("spark-role") != "driver", pod.created, pod.metadata.name))
    owners: dict[str, Snapshot | None] = {}
    members = []
    for pod in pods:
        reference = pod.controller(Job)
        if reference is None:
            members += [] if pod.finished or pod.deleting else [Snapshot(pod)]
            continue
        if reference.uid not in owners:
            job = await live.read(JOBS, namespace, reference)
            owners[reference.uid] = await live.around(job, job) if job and not job.decided else None
        if owner := owners[reference.uid]:
            members.append(Snapshot(pod, job=owner.job, cron_job=owner.cron_job, job_set=owner.job_set))
    return members
