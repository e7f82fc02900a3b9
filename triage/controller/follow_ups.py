"""Finds out how an episode has ended once no pod has its fault."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog

from triage.actions.gate import Gate
from triage.controller.queue import WorkQueue
from triage.controller.recoveries import Recoveries
from triage.controller.store import Store
from triage.controller.tasks import work_through
from triage.diagnosis.episodes import RAN_WELL
from triage.diagnosis.jobs import lacks_pods
from triage.kube.errors import ChangedError, KubeError, RefusedError
from triage.kube.pacing import SPARE
from triage.kube.resources import JOBS, PODS, Resource
from triage.notices.episodes import Episodes
from triage.notices.messenger import Messenger
from triage.notices.notice import Result
from triage.notices.notifier import Notifier
from triage.notices.records.episode import Episode
from triage.notices.stuck_pods import REPLACED_WITHIN, Left
from triage.objects import Job, Pod
from triage.objects.record import RecordOutcome, RecordState
from triage.plan import looks_healthy

# The replacement of a deleted pod gets this long to show the same fault, and so to carry the episode on.
_FIRST_LOOK = timedelta(seconds=2)
_LONGEST_BETWEEN_LOOKS = timedelta(minutes=1)
_GIVE_UP_AFTER = timedelta(days=1)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class FollowUps:
    queue: WorkQueue  # of faults
    episodes: Episodes
    store: Store
    gate: Gate
    notifier: Notifier
    messenger: Messenger
    recoveries: Recoveries

    async def run(self) -> None:
        await work_through(self.queue, self._work)

    async def _work(self, fault: str) -> None:
        episode, again = self.episodes.get(fault), None
        try:
            again = await self._follow_up(episode) if episode else None
        except ChangedError:
            again = datetime.now(UTC) + _FIRST_LOOK
        except (KubeError, RefusedError) as error:
            log.debug("will follow up again", fault=fault, why=str(error))
            again = datetime.now(UTC) + _LONGEST_BETWEEN_LOOKS
        except Exception:  # a fault that one odd record brings out must not stop the process
            log.exception("cannot follow up", fault=fault)
        self.queue.done(fault, max(0.01, (again - datetime.now(UTC)).total_seconds()) if again else None)

    async def _follow_up(self, episode: Episode) -> datetime | None:
        """Return when to look again."""
        spec, now = episode.spec, datetime.now(UTC)
        if spec.is_closed:
            if spec.outcome == RecordOutcome.SUSPENDED:  # once it is resumed, the same notices may be due again
                self.notifier.forget(episode.notice_names)
            return self.episodes.forget(episode)
        if self.episodes.has_pods(episode) or not self.gate.leading():
            return None
        cleared_for = now - (spec.until or now)
        if self.messenger.is_waiting or not (_was_seen_to_recover(episode) or cleared_for >= _FIRST_LOOK):
            return now + _FIRST_LOOK
        # A workload that has got past one fault has not recovered while another of its pods is stuck.
        is_stuck = spec.outcome != RecordOutcome.ENDED and self.episodes.has_other_fault(episode)
        if is_stuck:
            episode.last_left = None
        state = None if is_stuck else await self._state_of(episode, cleared_for)
        if state is RecordState.RECOVERED:
            await self.recoveries.take_back_warning(episode)
        if episode.spec is not spec or self.episodes.has_pods(episode):
            return now  # the episode has changed meanwhile
        if state is None and cleared_for < _GIVE_UP_AFTER:
            return now + min(cleared_for, _LONGEST_BETWEEN_LOOKS)
        if spec.outcome != RecordOutcome.ENDED:  # the workload's next episode gives the same notices again
            self.notifier.forget(episode.notice_names)
        self.episodes.close(episode, state or RecordState.OVER)
        if state is RecordState.RECOVERED:
            await self.recoveries.tell(episode)
        return now

    async def _state_of(self, episode: Episode, cleared_for: timedelta) -> RecordState | None:
        """None while the workload has neither recovered nor stopped."""
        spec, subject = episode.spec, episode.spec.subject
        # The replacement of an ended pod has a warning of its own.
        is_warned_again = any(each.result == Result.WARNED for each in spec.notices[-1:])
        if subject is None or (spec.outcome == RecordOutcome.ENDED and not is_warned_again):
            return RecordState.OVER
        if self.episodes.is_ended_for_other_fault(episode):
            return RecordState.OVER
        if _was_seen_to_recover(episode):
            return RecordState.RECOVERED
        resource: Resource[Any] = JOBS if subject.is_a(Job) else PODS
        found = self.store.job(f"{episode.namespace}/{subject.uid}") or await self.gate.client.get(
            resource, episode.namespace, subject.name, on_behalf_of=SPARE, optional=True
        )
        has_run_well = spec.exit_code is None or cleared_for >= RAN_WELL
        state = (
            _state_shown_by(found, has_run_well) if found and found.metadata.uid == subject.uid else RecordState.OVER
        )
        may_be_replaced = resource is PODS and spec.owner != subject and cleared_for < REPLACED_WITHIN
        return None if state is RecordState.OVER and may_be_replaced else state


def _was_seen_to_recover(episode: Episode) -> bool:
    """A container that has exited always runs again for a while, which shows nothing."""
    return episode.last_left is Left.SUCCEEDED or (episode.last_left is Left.RUNNING and episode.spec.exit_code is None)


def _state_shown_by(subject: Job | Pod, has_run_well: bool) -> RecordState | None:
    if isinstance(subject, Job):
        is_working = not lacks_pods(subject) and subject.status.ready >= subject.status.active > 0
        has_succeeded, has_stopped = subject.successful, subject.decided  # a queue may resume one that is suspended
    else:
        is_working = subject.status.phase == "Running" and looks_healthy(subject, datetime.now(UTC))
        has_succeeded, has_stopped = subject.status.phase == "Succeeded", subject.finished
    if has_succeeded or (is_working and has_run_well and not has_stopped and not subject.deleting):
        return RecordState.RECOVERED
    return RecordState.OVER if has_stopped or subject.deleting else None
