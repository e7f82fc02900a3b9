"""Gathers the notices about one fault of one workload into an episode, which is recorded and told of once."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from msgspec.structs import replace

from triage.notices.messenger import Messenger
from triage.notices.notice import Notice, Result
from triage.notices.records.episode import Episode
from triage.notices.records.specs import continues, is_recorded, is_settled, merged, spec_of, strongest, with_notices_of
from triage.notices.stuck_pods import REPLACED_WITHIN, Left, Share, StuckPods, fault_key
from triage.objects import EPOCH
from triage.objects.node import Suspicion
from triage.objects.record import Record, RecordOutcome, RecordState
from triage.plan import Verdict
from triage.plan.node_failures import WINDOW
from triage.plan.node_faults import can_be_nodes_fault
from triage.plan.suspect_nodes import CONFIRMED_AFTER
from triage.policy.model import Action
from triage.recent import Recent

# These holds are part of many an ending, which has its own notice a little later.
_ROUTINE_HOLDS = ("budget", "unproven")
_MOST_NAMES = 32
# A workload that is resumed starts a new episode.
_CLOSING = (RecordOutcome.ENDED, RecordOutcome.SUSPENDED)
# No later episode gives these notices again, so they need not be forgotten with their own.
_OF_ONE_VERDICT = (Result.RETRIED, Result.SUSPENDED, Result.UNFINISHED)


class Episodes:
    """Nothing here waits or makes a request, and it decides only what is told."""

    def __init__(
        self,
        stuck: StuckPods,
        messenger: Messenger,
        save: Callable[[Episode, bool], None],
        follow_up: Callable[[str], None],
    ) -> None:
        """`save` hears each episode that has changed, and whether that is urgent. `follow_up` hears a fault's key."""
        self._stuck, self._messenger, self._save, self._follow_up = stuck, messenger, save, follow_up
        self._latest: dict[str, Episode] = {}  # by fault
        self._endings: Recent[tuple[str, datetime], str] = Recent(1024)  # the workload of each gang's ending
        self._ended_at: Recent[str, datetime] = Recent(8192)  # by workload
        self._suspicions: Mapping[str, Suspicion] = {}  # by node
        self._forgotten: Recent[Episode, None] = Recent(512)  # the latest whose node may yet turn out to be suspect
        stuck.on_change = self._on_change

    def get(self, fault: str) -> Episode | None:
        return self._latest.get(fault)

    def has_warned(self, notice: Notice) -> bool:
        """Whether the episode has had its warning. An ending uses that up, so a pod's replacement gets another."""
        verdict = notice.verdict
        episode = self._continued(notice.fault, verdict) if verdict else None
        if not (verdict and episode and episode.spec.not_before):
            return False
        is_used = episode.spec.outcome in (RecordOutcome.ENDED, RecordOutcome.RETRIED)
        return not is_used or episode.spec.not_before >= (verdict.since or verdict.time)

    def has_had_warning(self, fault: str) -> bool:
        return fault in self._latest and self._latest[fault].spec.not_before is not None

    def add(self, notice: Notice, *, repeated: bool) -> None:
        """`repeated` means that an earlier controller has sent this very notice."""
        verdict, namespace, now = notice.verdict, notice.snapshot.namespace, datetime.now(UTC)
        if verdict is None or not is_recorded(notice) or (workload := self._workload_of(notice, verdict)) is None:
            return
        fault = fault_key(workload, verdict.cause)
        spec = spec_of(notice, verdict, workload, self._messenger.routing_labels(notice.snapshot), now)
        told, episode = spec.notices[0], self._continued(fault, verdict)
        before = episode.spec if episode else None
        if episode is None:
            episode = self._latest[fault] = Episode(namespace, spec, told_before=repeated)
        else:
            episode.spec = with_notices_of(episode.spec, spec)
        # A pod that is ended together with earlier ones was counted with them.
        if before is None or (before.is_closed and not is_settled(before, spec) and not verdict.part_of):
            episode.take_stock(self._stuck.shares(fault), now)
        if spec.outcome in _CLOSING:
            self._ended_at[workload] = spec.time
            if spec.outcome == episode.spec.outcome and not episode.spec.is_closed:
                episode.close(RecordState.OVER, now)
        if not (verdict.action.interrupts and notice.result in _OF_ONE_VERDICT):
            episode.notice_names = (*episode.notice_names[1 - _MOST_NAMES :], notice.name)
        self._note_suspicion(episode, now)
        self._save(episode, True)
        self._follow_up(fault)
        if not (repeated or (before and before.has_told(told)) or notice.hold in _ROUTINE_HOLDS):
            self._messenger.send(episode, spec, told)

    def adopt(self, record: Record) -> None:
        """Go on with an earlier leader's record, if its episode may not be over."""
        found, now = Episode(record.metadata.namespace, record.spec, record), datetime.now(UTC)
        episode = self._latest.get(found.fault)
        if episode and episode.stored and episode.stored.metadata.name != record.metadata.name:
            if record.spec.since <= episode.spec.since:
                if not record.spec.is_closed:  # one fault has one open record
                    self.close(found, RecordState.OVER)
                return
            del self._latest[found.fault]  # another leader has closed ours, and gone on to a later episode
            episode = None
        if episode and continues(record.spec, episode.spec.since):
            self._messenger.drop_told(episode, record.spec)
            episode.spec, episode.stored = merged(record.spec, episode.spec), record
        elif episode is None and continues(record.spec, now):
            episode = self._latest[found.fault] = found
            if not record.spec.is_closed:
                episode.take_stock(self._stuck.shares(found.fault), now)
        else:
            return
        self._note_suspicion(episode, now)
        if not episode.is_saved:
            self._save(episode, False)
        self._follow_up(found.fault)

    def set_suspicions(self, suspicions: Mapping[str, Suspicion]) -> None:
        """The first pods to fail on a node are recorded before it is suspect, and may be running elsewhere by then."""
        if suspicions == self._suspicions:
            return
        self._suspicions, now = suspicions, datetime.now(UTC)
        for episode in (*self._forgotten, *self._latest.values()):
            is_first = episode.spec.suspicion is None
            if self._note_suspicion(episode, now):
                self._save(episode, is_first)

    def close(self, episode: Episode, state: RecordState) -> None:
        episode.close(state, datetime.now(UTC))
        self._save(episode, True)

    def forget(self, episode: Episode) -> datetime | None:
        """Forget a closed episode, or return when to try again. The replacement of an ended pod may yet join it."""
        now, is_ended = datetime.now(UTC), episode.spec.outcome == RecordOutcome.ENDED
        if is_ended and (episode.fault in self._stuck or continues(episode.spec, now)):
            return now + REPLACED_WITHIN
        if episode.spec.outcome == RecordOutcome.SUSPENDED and now < episode.spec.time + REPLACED_WITHIN:
            return now + REPLACED_WITHIN  # it may yet be told that its pods do not stop
        del self._latest[episode.fault]
        if _may_be_nodes_fault(episode):
            self._forgotten[episode] = None
        return None

    def has_pods(self, episode: Episode) -> bool:
        """Whether any pod that had the fault has yet to recover or go."""
        return episode.fault in self._stuck

    def is_ended_for_other_fault(self, episode: Episode) -> bool:
        ended_at = self._ended_at.get(episode.workload, EPOCH)
        return episode.spec.outcome != RecordOutcome.ENDED and ended_at >= episode.spec.since

    def has_other_fault(self, episode: Episode) -> bool:
        return self._stuck.has_other(episode.fault)

    def follow_up_all(self) -> None:
        for fault in self._latest:
            self._follow_up(fault)

    def _note_suspicion(self, episode: Episode, now: datetime) -> bool:
        """Return whether the episode has changed. One that is long over had no part in the suspicion."""
        spec = episode.spec
        if not _may_be_nodes_fault(episode) or now - (spec.until or now) > WINDOW + CONFIRMED_AFTER:
            return False
        if (suspicion := strongest((spec.suspicion, *map(self._suspicions.get, spec.nodes)))) != spec.suspicion:
            episode.spec = replace(spec, suspicion=suspicion)
        return episode.spec is not spec

    def _continued(self, fault: str, verdict: Verdict) -> Episode | None:
        episode = self._latest.get(fault)
        return episode if episode and continues(episode.spec, verdict.since or verdict.time) else None

    def _workload_of(self, notice: Notice, verdict: Verdict) -> str | None:
        """Only one member's verdict names its gang. That member is told of first, and again after a crash."""
        ending = notice.snapshot.namespace, verdict.time
        if verdict.gang:
            self._endings[ending] = notice.workload
        elif notice.result in (Result.ENDED, Result.UNFINISHED, Result.WITHDRAWN):
            return self._endings.get(ending, None if verdict.action is Action.FAIL_GANG else notice.workload)
        return notice.workload

    def _on_change(self, fault: str, before: Share | None, after: Share | None, left: Left | None) -> None:
        episode = self._latest.get(fault)
        if episode is None or episode.spec.is_closed:
            return
        episode.last_left = left
        if before != after:
            episode.change(before, after, datetime.now(UTC))
            self._save(episode, False)
        if fault not in self._stuck:
            self._follow_up(fault)


def _may_be_nodes_fault(episode: Episode) -> bool:
    spec = episode.spec
    return bool(spec.nodes) and can_be_nodes_fault(spec.category, spec.cause, spec.reason)
