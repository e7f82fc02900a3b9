"""Posts JSON to a URL that is a secret."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property

import aiohttp

from triage.notices.outside.sender import DURING_A_ROTATION, Failure

TIMEOUT_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 600.0


class Poster:
    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(trust_env=True, cookie_jar=aiohttp.DummyCookieJar())

    async def post(self, url: str, body: object) -> Failure | None:
        """An error's text, a reason phrase and a response's body can all repeat the URL, so none of them is kept."""
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        try:
            async with self._session.post(url, json=body, allow_redirects=False, timeout=timeout) as response:
                return _failure(response.status, response.headers.get("Retry-After", ""))
        except Exception as error:  # one that escaped would show the URL in a traceback
            return Failure(type(error).__name__)

    async def close(self) -> None:
        await self._session.close()


def _failure(status: int, retry_after: str) -> Failure | None:
    why = f"HTTP {status}"
    if 200 <= status < 300:
        return None
    if status in (408, 429) or status >= 500:
        return Failure(why, retry_after=min(_seconds(retry_after), _LONGEST_RETRY_AFTER))
    # A revoked URL gets one of these answers, and its successor may be on its way.
    return Failure(why, patience=DURING_A_ROTATION if status in (401, 403, 404, 410) else 0)


def _seconds(retry_after: str) -> float:
    """The header holds a number of seconds or a date."""
    try:
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        return max(0.0, (parsedate_to_datetime(retry_after).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except (ValueError, OverflowError):
        return 0.0
