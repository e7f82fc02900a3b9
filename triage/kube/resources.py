"""The kinds that we use, and their URLs."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from triage.objects import CronJob, Event, Job, JobSet, Object, Pod
from triage.policy.model import API_VERSION

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Resource(Generic[T]):
    api_version: str
    kind: str
    plural: str
    type: type[T]  # what its objects are decoded as

    @property
    def group_path(self) -> str:
        return "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        parts = ["namespaces", namespace] if namespace else []
        parts += [self.plural, *(part for part in (name, subresource) if part is not None)]
        # Names come from users and from owner references. As dots they would lead somewhere else.
        return "/".join([self.group_path, *(quote(part, safe="") if part.strip(".") else "%00" for part in parts)])


PODS = Resource(Pod.API_VERSION, Pod.KIND, "pods", Pod)
EVENTS = Resource(Event.API_VERSION, Event.KIND, "events", Event)
JOBS = Resource(Job.API_VERSION, Job.KIND, "jobs", Job)
CRON_JOBS = Resource(CronJob.API_VERSION, CronJob.KIND, "cronjobs", CronJob)
JOB_SETS = Resource(JobSet.API_VERSION, JobSet.KIND, "jobsets", JobSet)
REPLICA_SETS = Resource("apps/v1", "ReplicaSet", "replicasets", Object)
CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Object)
NAMESPACES = Resource("v1", "Namespace", "namespaces", Object)
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases", dict[str, Any])
POLICIES = Resource(API_VERSION, "TriagePolicy", "triagepolicies", dict[str, Any])
CLUSTER_POLICIES = Resource(API_VERSION, "ClusterTriagePolicy", "clustertriagepolicies", dict[str, Any])
