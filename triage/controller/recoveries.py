"""Takes a warning back once its workload has recovered, and tells the owner."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog
from msgspec.structs import replace

from triage.actions.gate import Gate
from triage.controller.promises import Promises
from triage.kube.errors import KubeError, RefusedError
from triage.kube.pacing import SPARE
from triage.kube.resources import JOBS
from triage.notices.event_sink import EventSink
from triage.notices.messenger import Messenger
from triage.notices.notice import Result, notice_name
from triage.notices.records.episode import Episode
from triage.notices.records.specs import history
from triage.objects import Job
from triage.objects.record import RecordSpec, Told
from triage.plan import Verdict
from triage.plan.warnings import taken_back
from triage.policy.model import Action

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Recoveries:
    gate: Gate
    promises: Promises
    events: EventSink
    messenger: Messenger

    async def take_back_warning(self, episode: Episode) -> None:
        """From the Job. A pod's own reconcile does that for the pod. It may raise, and can then be called again."""
        spec, now = episode.spec, datetime.now(UTC)
        if not (spec.not_before and spec.subject and spec.subject.is_a(Job)):
            return
        job = await self.gate.client.get(JOBS, episode.namespace, spec.subject.name, on_behalf_of=SPARE, optional=True)
        if job and job.metadata.uid == spec.subject.uid and (condition := taken_back(job, spec.cause, now)):
            try:
                await self.gate.set_conditions(job, [condition])
            except KubeError as error:
                if not error.is_denial:  # the time then stands, which can only make an ending later
                    raise

    async def tell(self, episode: Episode) -> None:
        """For an episode that has just been closed. Its record is written after this has added the notice."""
        spec = episode.spec
        warning = next((each for each in spec.notices if each.result == Result.WARNED), None)
        if warning is None or spec.owner is None:
            return
        told = Told(datetime.now(UTC), Result.RECOVERED, warning.rule, "It has recovered, and is not ended")
        episode.spec = replace(spec, notices=history((*spec.notices, told)))
        self.promises.forget(episode.workload, spec.cause)
        name, is_new = notice_name(episode.fault, Result.RECOVERED, str(spec.not_before)), True
        with suppress(KubeError, RefusedError):
            message = f"{told.note}. The fault was {_verdict_of(spec, told).message}"
            is_new = await self.events.create(episode.namespace, name, spec.owner, Result.RECOVERED, message)
        if is_new:
            log.info("recovered after a warning", namespace=episode.namespace, workload=spec.workload, rule=told.rule)
            self.messenger.send(episode, spec, told)


def _verdict_of(spec: RecordSpec, told: Told) -> Verdict:
    """For its message, which `explain` can read back."""
    fault = {name: getattr(spec, name) for name in ("category", "cause", "pod", "container", "evidence")}
    return Verdict(**fault, rule=told.rule, action=Action.REPORT, time=told.time)
