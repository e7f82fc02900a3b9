"""How the harness talks to the person who runs it."""

import sys


class HarnessError(Exception):
    """A problem that the message explains in full, so it is shown without a traceback."""


def say(message: str) -> None:
    print(f"testcluster: {message}", file=sys.stderr, flush=True)
