"""The kinds that the API server can serve."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True
    custom: bool = True  # a custom resource takes no strategic merge patch, and its status takes no metadata


BUILT_IN = (
    Kind("v1", "Pod", "pods", custom=False),
    Kind("v1", "Event", "events", custom=False),
    Kind("v1", "Namespace", "namespaces", namespaced=False, custom=False),
    Kind("v1", "Node", "nodes", namespaced=False, custom=False),
    Kind("v1", "Secret", "secrets", custom=False),
    Kind("v1", "ConfigMap", "configmaps", custom=False),
    Kind("v1", "ServiceAccount", "serviceaccounts", custom=False),
    Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", custom=False),
    Kind("v1", "ReplicationController", "replicationcontrollers", custom=False),
    Kind("batch/v1", "Job", "jobs", custom=False),
    Kind("batch/v1", "CronJob", "cronjobs", custom=False),
    Kind("apps/v1", "Deployment", "deployments", custom=False),
    Kind("apps/v1", "ReplicaSet", "replicasets", custom=False),
    Kind("apps/v1", "StatefulSet", "statefulsets", custom=False),
    Kind("apps/v1", "DaemonSet", "daemonsets", custom=False),
    Kind("coordination.k8s.io/v1", "Lease", "leases", custom=False),
)

JOB_SET = Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
POLICY = Kind("podtriage.io/v1alpha1", "TriagePolicy", "triagepolicies")
CLUSTER_POLICY = Kind("podtriage.io/v1alpha1", "ClusterTriagePolicy", "clustertriagepolicies", namespaced=False)
RECORD = Kind("podtriage.io/v1alpha1", "TriageRecord", "triagerecords")
SCOPE = Kind("podtriage.io/v1alpha1", "TriageScope", "triagescopes")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
RESOURCE_CLAIM = Kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")
QUEUED = Kind("kueue.x-k8s.io/v1beta1", "Workload", "workloads")
RAY_CLUSTER = Kind("ray.io/v1", "RayCluster", "rayclusters")
RAY_JOB = Kind("ray.io/v1", "RayJob", "rayjobs")
PYTORCH_JOB = Kind("kubeflow.org/v1", "PyTorchJob", "pytorchjobs")
MPI_JOB = Kind("kubeflow.org/v2beta1", "MPIJob", "mpijobs")
SPARK_APPLICATION = Kind("sparkoperator.k8s.io/v1beta2", "SparkApplication", "sparkapplications")

INSTALLED_BY_DEFAULT = (JOB_SET, POLICY, CLUSTER_POLICY, RECORD)
