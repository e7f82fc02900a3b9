"""The state of a workload, in one line."""

from datetime import datetime

from triage.explain.finished_workloads import failure_of
from triage.explain.targets import Named
from triage.explain.wording import clock
from triage.objects import CronJob, Job, Pod
from triage.plurals import count
from triage.workloads import Inventory, JobGroup


def status_line(workload: Named, inventory: Inventory, now: datetime) -> str:
    """The words that follow the workload's name."""
    if isinstance(workload, CronJob):
        return _cron_job(inventory.jobs_of(workload))
    if failure := failure_of(workload):
        when = f" at {clock(failure.last_transition_time, now)}" if failure.last_transition_time else ""
        return f"failed{when}"
    if workload.deleting:
        return "is being deleted"
    if isinstance(workload, Pod):
        phase = workload.status.phase
        return "has completed" if phase == "Succeeded" else f"is {phase.lower()}"
    if isinstance(workload, JobGroup):
        if workload.finished or workload.state.suspended:
            return "has completed" if workload.finished else "is suspended"
        jobs = count(len(inventory.jobs_of(workload)), "Job")
        return f"is active, with {jobs} and {count(workload.state.restarts, 'restart')}"
    return _job(workload)


def _job(job: Job) -> str:
    if job.successful:
        return "has completed"
    if job.suspended:
        return "is suspended, and starts no pods until a person or a queue resumes it"
    counts = {"ready": job.status.ready, "not ready": job.status.active - job.status.ready}
    counts |= {"succeeded": job.succeeded, "failed": job.failed}
    pods = ", ".join(f"{count(number, 'pod')} {state}" for state, number in counts.items() if number > 0)
    return f"is active, with {pods or 'no pods'}"


def _cron_job(runs: list[Job]) -> str:
    finished = [job for job in runs if job.finished]
    active = f"has {count(len(runs) - len(finished), 'active run')}"
    if not finished:
        return f"{active}, and no finished one"
    last = finished[-1]
    return f"{active}, and its last finished one, {last.metadata.name}, {'completed' if last.successful else 'failed'}"
