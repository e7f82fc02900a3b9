"""Makes the message that leaves the cluster for each notice that is news."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

from triage.notices.notice import Result, notice_name
from triage.notices.outside.message import Message
from triage.notices.records.episode import Episode
from triage.objects import Object
from triage.objects.record import RecordSpec, Told
from triage.workloads import Snapshot

# A new leader's messages wait for the list of records, which shows what has been told, but no longer than this.
_LONGEST_WAIT = 5


class Messenger:
    def __init__(
        self, put: Callable[[Message], None], label_keys: Sequence[str], namespaces: Mapping[str, Object]
    ) -> None:
        self._put, self._label_keys, self._namespaces = put, label_keys, namespaces
        self._waiting: dict[Episode, list[Message]] = {}
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_waiting(self) -> bool:
        return self._timer is not None

    def routing_labels(self, snapshot: Snapshot) -> dict[str, str]:
        """Each from the highest owner that has it, or else from the pod, or else from the namespace."""
        namespace = self._namespaces.get(snapshot.namespace)
        places = [*([namespace.metadata] if namespace else []), snapshot.pod_metadata]
        places += [owner.metadata for owner in snapshot.read_owners]
        return {key: place.labels[key] for place in places for key in self._label_keys if place.labels.get(key)}

    def send(self, episode: Episode, spec: RecordSpec, told: Told) -> None:
        """`spec` has the diagnosis and the rule of this notice, which need not be those of the episode's outcome."""
        message = Message(
            id=notice_name(episode.fault, told.result, told.rule, told.time.isoformat()),
            result=Result(told.result),
            time=told.time,
            namespace=episode.namespace,
            workload=spec.workload,
            owner=spec.owner.type_and_name if spec.owner else spec.workload,
            labels=spec.labels,
            category=spec.category,
            cause=spec.cause,
            evidence=spec.evidence,
            fix=spec.fix,
            rule=told.rule,
            action=spec.action,
            hint=spec.hint,
            note=told.note,
            pod=spec.pod,
            container=spec.container,
            not_before=spec.not_before if told.result == Result.WARNED else None,
            resume=spec.resume,
        )
        if self.is_waiting:
            self._waiting.setdefault(episode, []).append(message)
        else:
            self._put(message)

    def wait_for_records(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_LONGEST_WAIT, self.release)

    def drop_told(self, episode: Episode, stored: RecordSpec) -> None:
        if waiting := self._waiting.get(episode):
            waiting[:] = [each for each in waiting if not stored.has_told(Told(each.time, each.result, each.rule))]

    def release(self) -> None:
        if self._timer:
            self._timer.cancel()
        waiting, self._waiting, self._timer = self._waiting, {}, None
        for messages in waiting.values():
            for message in messages:
                self._put(message)
