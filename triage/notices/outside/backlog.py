"""What waits for one destination. Storms become summaries, namespaces take turns, and the size is bounded.

The messages of one namespace with the same routing labels are a stream. A stream sends its first few messages in a
window singly, and gathers the rest until the window closes. Times are given by the caller, from the monotonic clock.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from triage.notices.outside.message import Message
from triage.notices.outside.summary import Summary

SINGLES = 5  # in a stream's first window
FIRST_WINDOW = 30.0  # seconds; it doubles while the storm lasts
LONGEST_WINDOW = 300.0
LONGEST_WARNING_DELAY = 60.0  # a warning is of use only while there is time to act on it
# Teams choose their labels' values, so messages with further sets of values share a stream with no labels.
MOST_STREAMS_PER_NAMESPACE = 20
MOST_STREAMS = 5000
MOST_READY = 1000  # beyond this, a stream has only one single message waiting, and gathers the others

_Labels = frozenset[tuple[str, str]]


@dataclass(slots=True)
class _Stream:
    closes_at: float
    window: float = FIRST_WINDOW
    arrivals: int = 0  # in this window
    gathered: Summary | None = None
    ready: deque[Summary] = field(default_factory=deque)


class Backlog:
    def __init__(self) -> None:
        self._namespaces: dict[str, dict[_Labels, _Stream]] = {}  # in the order of their turns
        self._stream_count = 0
        self.ready = 0  # the single messages and summaries that could be sent now

    def add(self, message: Message, now: float) -> bool:
        """Return False if there is no room for the message."""
        streams = self._namespaces.get(message.namespace, {})
        if len(streams) >= MOST_STREAMS_PER_NAMESPACE and _labels(message) not in streams:
            message = replace(message, labels={})
        if self._stream_count >= MOST_STREAMS and _labels(message) not in streams:
            return False
        stream, summary = self._stream_of(message, now), Summary(message, now)
        self._advance(stream, now)
        stream.arrivals += 1
        is_quiet = stream.window == FIRST_WINDOW and stream.arrivals <= SINGLES and not stream.gathered
        if is_quiet and len(stream.ready) < (SINGLES if self.ready < MOST_READY else 1):
            stream.ready.append(summary)
            self.ready += 1
            return True
        if stream.gathered:
            stream.gathered.add(summary)
        else:
            stream.gathered = summary
        if summary.not_before:
            stream.closes_at = min(stream.closes_at, now + LONGEST_WARNING_DELAY)
        return True

    def close_windows(self, now: float) -> float | None:
        """Make the summaries that are due ready, and forget idle streams. Return when the next window closes."""
        for namespace, streams in list(self._namespaces.items()):
            for labels, stream in list(streams.items()):
                self._advance(stream, now)
                if not (stream.ready or stream.arrivals or stream.window > FIRST_WINDOW):
                    del streams[labels]
                    self._stream_count -= 1
            if not streams:
                del self._namespaces[namespace]
        return min((stream.closes_at for stream in self._streams()), default=None)

    def release_all(self) -> None:
        """Make every summary ready, although its window is open."""
        for stream in self._streams():
            self._release(stream)

    def take(self, most: int) -> list[Summary]:
        """Remove what is ready, one from each namespace in turn. Each stream's messages keep their order."""
        taken: list[Summary] = []
        while self.ready and len(taken) < most:
            for namespace, streams in list(self._namespaces.items()):
                labels = next((labels for labels, stream in streams.items() if stream.ready), None)
                if labels is not None and len(taken) < most:
                    taken.append(streams[labels].ready.popleft())
                    self.ready -= 1
                    streams[labels] = streams.pop(labels)
                    self._namespaces[namespace] = self._namespaces.pop(namespace)
        return taken

    def merge_into(self, summary: Summary) -> None:
        """Move into a summary that was taken the rest of its stream, and what else has its labels and causes.

        An outage has one cause in many namespaces. A message with another cause is no part of it, and stays whole.
        """
        labels, causes = _labels(summary.first), summary.causes
        for namespace, streams in self._namespaces.items():
            ready = streams[labels].ready if labels in streams else deque()
            while ready and (namespace == summary.first.namespace or ready[0].causes <= causes):
                summary.add(ready.popleft())
                self.ready -= 1

    def put_back(self, summary: Summary, now: float) -> None:
        """Return what could not be sent to the head of its stream. Other namespaces have their turns first."""
        self._stream_of(summary.first, now).ready.appendleft(summary)
        self.ready += 1

    def _streams(self) -> Iterator[_Stream]:
        return (stream for streams in self._namespaces.values() for stream in streams.values())

    def _stream_of(self, message: Message, now: float) -> _Stream:
        streams, labels = self._namespaces.setdefault(message.namespace, {}), _labels(message)
        if labels not in streams:
            streams[labels] = _Stream(now + FIRST_WINDOW)
            self._stream_count += 1
        return streams[labels]

    def _advance(self, stream: _Stream, now: float) -> None:
        """A window begins where the last one closed, so that every Alertmanager is sent the same summaries."""
        while stream.closes_at <= now:
            self._release(stream)
            stream.window = min(2 * stream.window, LONGEST_WINDOW) if stream.arrivals > SINGLES else FIRST_WINDOW
            stream.closes_at += stream.window
            stream.arrivals = 0

    def _release(self, stream: _Stream) -> None:
        if stream.gathered and stream.ready and (len(stream.ready) > SINGLES or self.ready >= MOST_READY):
            stream.ready[-1].add(stream.gathered)
        elif stream.gathered:
            stream.ready.append(stream.gathered)
            self.ready += 1
        stream.gathered = None


def _labels(message: Message) -> _Labels:
    return frozenset(message.labels.items())
