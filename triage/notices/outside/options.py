"""Where the platform has notices sent, and which labels route them."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class NoticeOptions:
    alertmanager_urls: tuple[str, ...] = field(default=(), repr=False)  # they may hold passwords
    webhook_url_file: Path | None = None
    routing_labels: tuple[str, ...] = ()

    @property
    def has_destination(self) -> bool:
        return bool(self.alertmanager_urls or self.webhook_url_file)
