"""The kinds that we use, and their URLs."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast
from urllib.parse import quote

from triage.objects import CronJob, Event, Job, Node, Object, Pod, VolumeClaim
from triage.objects.published_scope import PublishedScope
from triage.objects.record import Record
from triage.policy.model import API_VERSION
from triage.workloads import KINDS, RESOURCE_CLAIM, STORAGE_CLASS, OperatorJob

T = TypeVar("T")

_NAMESPACED_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+/namespaces/([^/]+)/")


@dataclass(frozen=True, slots=True)
class Resource(Generic[T]):
    api_version: str
    kind: str
    plural: str
    type: type[T]  # what its objects are decoded as
    namespaced: bool = True
    page_size: int | None = None  # for a kind whose objects are large

    @property
    def name(self) -> str:
        """As RBAC's messages and `kubectl auth can-i` write it, such as replicasets.apps."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".removesuffix(".")

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        parts = ["namespaces", namespace] if namespace and self.namespaced else []
        parts += [self.plural, *(part for part in (name, subresource) if part is not None)]
        # Names come from users and from owner references. As dots they would lead somewhere else.
        quoted = (quote(part, safe="") if part.strip(".") else "%00" for part in parts)
        return "/".join([group_path(self.api_version), *quoted])


def group_path(api_version: str) -> str:
    return "/api/v1" if api_version == "v1" else f"/apis/{api_version}"


def namespace_in(path: str) -> str:
    """Empty for a path that lies in no namespace."""
    found = _NAMESPACED_PATH.match(path)
    return found[1] if found else ""


def resource_of(type_: type[Object]) -> Resource[Any]:
    """For a kind of workload or owner that is read whole."""
    if issubclass(type_, OperatorJob):
        return Resource(type_.API_VERSION, type_.KIND, type_.DEFINITION.resource, type_)
    return KNOWN[type_.KIND]


KNOWN = {name: Resource(kind.api_version, name, kind.plural, kind.type) for name, kind in KINDS.items()}
PODS = cast(Resource[Pod], KNOWN[Pod.KIND])
JOBS = cast(Resource[Job], KNOWN[Job.KIND])
CRON_JOBS = cast(Resource[CronJob], KNOWN[CronJob.KIND])
EVENTS = Resource(Event.API_VERSION, Event.KIND, "events", Event)
CLAIMS = Resource(VolumeClaim.API_VERSION, VolumeClaim.KIND, "persistentvolumeclaims", VolumeClaim)
RESOURCE_CLAIMS = Resource(RESOURCE_CLAIM.api_version, RESOURCE_CLAIM.kind, "resourceclaims", Object)
STORAGE_CLASSES = Resource(STORAGE_CLASS.api_version, STORAGE_CLASS.kind, "storageclasses", Object, namespaced=False)
NODES = Resource(Node.API_VERSION, Node.KIND, "nodes", Node, namespaced=False, page_size=50)
NAMESPACES = Resource("v1", "Namespace", "namespaces", Object)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", dict[str, Any])
POLICIES = Resource(API_VERSION, "TriagePolicy", "triagepolicies", dict[str, Any])
CLUSTER_POLICIES = Resource(API_VERSION, "ClusterTriagePolicy", "clustertriagepolicies", dict[str, Any])
RECORDS = Resource(Record.API_VERSION, Record.KIND, "triagerecords", Record)
SCOPES = Resource(PublishedScope.API_VERSION, PublishedScope.KIND, "triagescopes", PublishedScope)
