"""Publishes the policies and settings that the controller applies, so that `explain` can see them."""

from collections.abc import Callable, Set

from triage.controller.settings import Settings
from triage.controller.store import Store
from triage.kube.client import Client
from triage.policy.library import Library


class PublishedPolicies:
    def __init__(
        self,
        client: Client,
        library: Library,
        store: Store,
        settings: Settings,
        protected: Set[str],
        leading: Callable[[], bool],
    ) -> None:
        self._client = client

    def note_fault(self, namespace: str) -> None:
        """Reconcile calls this for every pod or Job that has a diagnosis, so it must be cheap."""

    def wake(self, namespace: str | None) -> None:
        """The namespace's policies have changed. None means the cluster's, the files or the leader."""

    async def run(self) -> None:
        """Started once the watches are in sync."""
