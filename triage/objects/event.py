"""Events, in the shapes of both the core API and events.k8s.io."""

from datetime import datetime
from typing import ClassVar

from triage.objects.meta import Object, Time, Wire


class Involved(Wire, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""
    field_path: str = ""


class Series(Wire, frozen=True):
    count: int = 0
    last_observed_time: Time | None = None


class Event(Object, frozen=True):
    API_VERSION: ClassVar[str] = "v1"
    KIND: ClassVar[str] = "Event"

    reason: str = ""
    event_time: Time | None = None
    series: Series = Series()

    involved_object: Involved | None = None
    message: str = ""
    count: int = 0
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None

    regarding: Involved | None = None
    note: str = ""
    deprecated_count: int = 0
    deprecated_first_timestamp: Time | None = None
    deprecated_last_timestamp: Time | None = None

    @property
    def about(self) -> Involved:
        return self.involved_object or self.regarding or Involved()

    @property
    def text(self) -> str:
        return (self.message or self.note).removeprefix("(combined from similar events): ")

    @property
    def occurrences(self) -> int:
        return self.series.count or self.count or self.deprecated_count or 1

    @property
    def first(self) -> datetime:
        return self.first_timestamp or self.deprecated_first_timestamp or self.event_time or self.created

    @property
    def last(self) -> datetime:
        return self.series.last_observed_time or self.last_timestamp or self.deprecated_last_timestamp or self.first
