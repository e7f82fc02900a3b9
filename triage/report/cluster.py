"""Lists a cluster's records, with no right but `list` on them."""

from collections.abc import Callable
from typing import NamedTuple

from triage.kube.client import Client
from triage.kube.credentials import Access
from triage.kube.errors import ApiError, KubeError
from triage.kube.listing import Query, pages
from triage.kube.nesting import decode_deep
from triage.kube.resources import RECORDS
from triage.objects.record import Record

_NOT_INSTALLED = (
    "this cluster keeps no TriageRecords, since their CRD is not installed; "
    "run `kubectl apply --server-side --force-conflicts -f charts/pod-triage/crds`"
)


class Listed(NamedTuple):
    records: list[Record]
    namespace: str | None
    gaps: list[str]


async def list_records(access: Access, namespace: str | None, progress: Callable[[str], None]) -> Listed:
    """An empty namespace means the context's own, and None means all. Raises KubeError."""
    async with Client(access) as client:
        listed = Listed([], client.default_namespace if namespace == "" else namespace, [])
        try:
            async for page, _ in pages(client, Query(RECORDS, listed.namespace)):
                for raw in page:
                    try:
                        listed.records.append(decode_deep(raw, Record))
                    except ValueError as error:
                        listed.gaps.append(f"Cannot read one of the records: {error}.")
                progress(f"Reading {RECORDS.plural}: {len(listed.records):,}")
        except ApiError as error:
            if error.status == 404:
                raise KubeError(_NOT_INSTALLED) from error
            if error.status == 403:
                place = f"namespace {listed.namespace}" if listed.namespace else "all namespaces"
                raise KubeError(f"you may not list {RECORDS.name} in {place}; name one of yours with -n") from error
            raise
        return listed
