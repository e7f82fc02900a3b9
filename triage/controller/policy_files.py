"""Keeps the library in step with the policy files."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

import structlog

from triage.policy.library import Library
from triage.policy.model import Loaded, Problem
from triage.policy.reading import file_search, read_paths

# Polling sees a mounted ConfigMap's symlink swap, and works on every file system. A poll is only a few stat calls.
POLL_SECONDS = 0.5

log = structlog.get_logger()


def log_problems(errors: Sequence[Problem]) -> None:
    for error in errors:
        log.error("invalid policy", error=str(error))


class PolicyFiles:
    def __init__(self, paths: Sequence[Path], library: Library) -> None:
        self._paths, self._library = paths, library
        self._loaded_files = file_search.find(paths)
        self._sources: set[str] = set()

    def load(self) -> list[Problem]:
        """Read the files for the first time, and return their errors."""
        return self._apply(read_paths(self._paths))

    async def run(self, on_change: Callable[[], None]) -> None:
        previous = self._loaded_files
        while True:
            await asyncio.sleep(POLL_SECONDS)
            current = await asyncio.to_thread(file_search.find, self._paths)
            # A file that is half written may be valid and lack its Skip, so it must first stand still for one poll.
            if current == previous != self._loaded_files:
                loaded = await asyncio.to_thread(read_paths, self._paths)
                if await asyncio.to_thread(file_search.find, self._paths) == current:
                    self._loaded_files = current
                    errors = self._apply(loaded)
                    log_problems(errors)
                    log.info("policies reloaded", files=len(loaded), errors=len(errors))
                    on_change()
            previous = current

    def _apply(self, files: list[Loaded]) -> list[Problem]:
        found = {each.source for each in files}
        unreadable = tuple(f"{each.source.rstrip('/')}/" for each in files if each.errors)
        # The files of a folder that cannot be read keep their last good versions too.
        kept = {source for source in self._sources if source.startswith(unreadable)}
        for source in self._sources - found - kept:
            self._library.remove(source)
        for each in files:
            self._library.put(each)
        self._sources = found | kept
        return [error for each in files for error in each.errors]
