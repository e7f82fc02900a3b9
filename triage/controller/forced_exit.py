"""Ends a process that has been told to stop, and is kept from it by something that cannot be cancelled."""

import os
import threading

import structlog

log = structlog.get_logger()


def exit_within(seconds: float) -> None:
    """A credential plugin, a name lookup or a read of a file may hang, and Python waits for each before it exits."""
    timer = threading.Timer(seconds, _exit)
    timer.daemon = True
    timer.start()


def _exit() -> None:
    log.error("stopped by force")
    os._exit(1)
