"""Times as objects give them. Users can write any, and arithmetic near the years 1 and 9999 overflows."""

import inspect
import re
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec.structs import force_setattr

Time = Annotated[datetime, msgspec.Meta(tz=True)]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_BEYOND_PYTHON = re.compile(r"(?:(?P<early>0000|-\d{4,12})|\d{5,12})-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d)")


class BoundedTimes(msgspec.Struct, frozen=True):
    """Each `Time` field of a subclass lies between EARLIEST and LATEST. A time beyond them becomes the nearer one.

    This takes the place of the subclass's `__post_init__`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        fields = (field for base in cls.__mro__ for field in inspect.get_annotations(base).items())
        names = tuple(name for name, type_ in fields if type_ in (Time, Time | None))

        def bound_times(self: BoundedTimes) -> None:
            for name in names:
                time = getattr(self, name)
                if time is not None and not EARLIEST <= time <= LATEST:
                    force_setattr(self, name, min(max(time, EARLIEST), LATEST))

        if names:  # the others are decoded with no call into Python
            cls.__post_init__ = bound_times  # type: ignore[attr-defined]  # msgspec calls it if it is there


def with_readable_year(text: str) -> str:
    """The API server accepts the year 0, and a time zone can take a time to the year -1 or 10000."""
    found = _BEYOND_PYTHON.fullmatch(text)
    return (EARLIEST if found["early"] else LATEST).isoformat() if found else text


def timestamp(time: datetime) -> str:
    """As Kubernetes writes it: in UTC and whole seconds."""
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
