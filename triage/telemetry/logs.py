"""Logs: readable on a terminal, JSON anywhere else."""

import logging
import os
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from triage.text import printable


def configure_logs(log_format: str, level: str) -> None:
    """`log_format` is auto, json or console."""
    terminal = sys.stderr.isatty()
    renderers: list[Processor]
    if log_format == "console" or (log_format == "auto" and terminal):
        colours = terminal and not os.environ.get("NO_COLOR")
        console = structlog.dev.ConsoleRenderer(colors=colours, exception_formatter=structlog.dev.plain_traceback)
        renderers = [_printable_values, console]
    else:
        renderers = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), *renderers],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def _printable_values(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {key: printable(value, 2000) if isinstance(value, str) else value for key, value in event.items()}
