"""Tells an owner that an abort annotation cannot be read, within a limit for each namespace."""

import time

from triage.controller.last_look import LastLook, Work
from triage.notices.notice import notice_of_annotation
from triage.notices.notifier import Notifier
from triage.policy.annotations import abort_problem
from triage.recent import Recent

# A sweep repeats one mistake in thousands of workloads, and the first few Events say all that there is to say.
MOST_PER_HOUR = 20
_HOUR = 3600


class AnnotationNotices:
    """A workload gets one notice. One that is over its namespace's limit gets none, and `explain` still shows it."""

    def __init__(self, last_look: LastLook, notifier: Notifier) -> None:
        self._last_look, self._notifier = last_look, notifier
        self._told: Recent[str, dict[str, float]] = Recent(1024)  # by namespace, when each workload was told

    async def send(self, work: Work) -> None:
        if all(plan.diagnosis.exit_code is None for plan in work.plans):
            return
        snapshot, now = work.plans[0].snapshot, time.monotonic()
        namespace, workload = snapshot.namespace, snapshot.workload()
        told = {each: at for each, at in self._told.get(namespace, {}).items() if now - at < _HOUR}
        if workload in told or len(told) >= MOST_PER_HOUR:
            return
        problem = abort_problem(snapshot.pod_metadata.annotations)
        if not problem or self._notifier.has_sent(notice_of_annotation(snapshot, problem)):
            return
        self._told[namespace] = told | {workload: now}
        try:
            await self._notifier.send(notice_of_annotation(await self._last_look.owners(work), problem))
        except BaseException:
            self._told.get(namespace, {}).pop(workload, None)
            raise
