"""Where the platform has notices sent, and which labels route them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class NoticeOptions:
    alertmanager_urls: tuple[str, ...] = ()
    webhook_url_file: Path | None = None
    routing_labels: tuple[str, ...] = ()
