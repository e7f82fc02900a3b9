"""Memory on a replayed stream: at Kubernetes' limit of pods, for each stuck pod, and over hours of churn.

The controller does a dry run, since a replay cannot take writes.
"""

from collections.abc import Callable
from functools import partial

from benchmarks import samples
from benchmarks.processes import controller
from benchmarks.replay_server import Replay, replaying
from benchmarks.stored import Copies
from testcluster.api import Json

RULES = [
    {"match": {"categories": ["ConfigIssue"]}, "action": "FailJob", "after": "1h"},
    {"match": {"categories": ["ContainerFailure"]}, "action": "FailJob"},
]
_ALIVE = 2000  # Jobs that exist at one time during the churn
# A replay is faster than any cluster. With no pauses, a slow host would measure the controller's backlog.
_AT_ONCE = 2000


async def at_the_limit(copies: Copies, count: int) -> None:
    peak, _, cpu = await _synced({"pods": (count, partial(copies.pod, in_job=False))})
    print(
        f"{count:,} healthy pods of {copies.pod_size / 1000:.1f} KB, replayed: peak {peak:.0f} MiB, {cpu:.1f} s of CPU"
    )


async def cost_of_each(copies: Copies, count: int) -> None:
    def event(number: int) -> Json:
        reason, message = (("Pulled", "Image is present"), ("Failed", 'Error: secret "db" not found'))[number % 2]
        return samples.event(copies.pod(number // 2), reason, message)

    _, base, _ = await _synced({"pods": (count, copies.pod)})
    _, with_jobs, _ = await _synced({"pods": (count, copies.pod), "jobs": (count, copies.job)})
    pods = partial(copies.pod, state=samples.NO_SECRET)
    _, stuck, _ = await _synced({"pods": (count, pods), "jobs": (count, copies.job), "events": (2 * count, event)})
    _, with_roles, _ = await _synced({"pods": (count, copies.operators_pod)})
    costs = {
        "An active Job": with_jobs - base,
        "A stuck pod, with its events": stuck - with_jobs,
        "A healthy pod of an operator": with_roles - base,
    }
    for title, mib in costs.items():
        print(f"{title}: {mib * 2**20 / count / 1000:.1f} KB (over {count:,})")


async def churn(copies: Copies, count: int) -> None:
    """Each Job lives through its usual updates. One in ten is stuck for a while, and one in ten fails."""
    resident = []
    async with replaying({}) as replay, controller(replay.kubeconfig, RULES, "--dry-run") as process:
        for number in range(count):
            await _begin(replay, copies, number)
            if number >= _ALIVE:
                await _end(replay, copies, number - _ALIVE)
            if (number + 1) % _AT_ONCE == 0:
                await process.until_idle()
            if (number + 1) % (count // 6) == 0:
                await process.until_idle()
                resident.append(f"{process.resident_mib:.1f}")
    print(f"{count:,} Jobs come and go; resident MiB after each sixth: {', '.join(resident)}")


async def _begin(replay: Replay, copies: Copies, number: int) -> None:
    await replay.send("jobs", "ADDED", copies.job(number))
    await replay.send("pods", "ADDED", pod := copies.pod(number, samples.CREATING))
    await replay.send("events", "ADDED", samples.event(pod, "Pulled", "Image is present"))
    if number % 10 == 0:
        await replay.send("events", "ADDED", samples.event(pod, "Failed", f'Error: secret "db-{number}" not found'))
    await replay.send("pods", "MODIFIED", copies.pod(number, samples.RUNNING if number % 10 else samples.NO_SECRET))


async def _end(replay: Replay, copies: Copies, number: int) -> None:
    fails = number % 10 == 5
    await replay.send("pods", "MODIFIED", pod := copies.pod(number, samples.CRASHED if fails else samples.SUCCEEDED))
    await replay.send("jobs", "MODIFIED", job := copies.job(number, "Failed" if fails else "Complete"))
    await replay.send("jobs", "DELETED", job)
    await replay.send("pods", "DELETED", pod)


async def _synced(listed: dict[str, tuple[int, Callable[[int], Json]]]) -> tuple[float, float, float]:
    async with replaying(listed) as replay, controller(replay.kubeconfig, RULES, "--dry-run") as process:
        await process.until_idle()
        return process.peak_mib, process.resident_mib, process.cpu_seconds
