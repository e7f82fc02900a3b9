"""Objects for the simulation, beside the pods, Jobs, CronJobs and pod specs of `testcluster.workloads`.

A function that takes `ns` creates its objects there, as their operator would. No such operator runs.
"""

from testcluster import workloads as w
from tests.unit.simulation.kinds import JOB_SET

ABSENT_IMAGE = "localhost/absent:1"
POD_GROUP = "scheduling.x-k8s.io/pod-group"


def missing_image(image=ABSENT_IMAGE):
    """It succeeds once the image is among the kubelet's `images`."""
    return w.succeeds(image)


def missing_claim(name="data"):
    return w.succeeds() | {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def missing_account(name="runner"):
    """Its Job cannot create pods until the ServiceAccount exists."""
    return w.succeeds() | {"serviceAccountName": name}


def unschedulable(pool="absent"):
    """It succeeds once the node has this value for the label `pool`."""
    return w.succeeds() | {"nodeSelector": {"pool": pool}}


def gated():
    return w.healthy() | {"schedulingGates": [{"name": "example.com/queue"}]}


def with_helper(spec, stops_in=None):
    """Add a container that keeps the pod running. With `stops_in` it ignores SIGTERM for that grace period."""
    helper = w.container("sleep 86400", name="helper") if stops_in else w.container(name="helper")
    grace = {"terminationGracePeriodSeconds": stops_in} if stops_in else {}
    return spec | grace | {"containers": [*spec["containers"], helper]}


def plain(kind, name, api_version="v1", **fields):
    """An object of any kind."""
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def custom(kind, name, **spec):
    """An object of a Kind, such as `kinds.RAY_JOB`."""
    return plain(kind.name, name, kind.api_version, spec=spec)


def unknown_owner(api_version, kind, name="pipeline"):
    """For `owned_by`: an owner that the cluster does not have."""
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": f"uid-of-{kind}-{name}"}}


def with_metadata(obj, **fields):
    return obj | {"metadata": obj["metadata"] | fields}


def owned_by(owner, obj):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}
    return with_metadata(obj, ownerReferences=[reference])


def job_set(ns, name, status=None, **spec):
    return ns.create(custom(JOB_SET, name, **spec) | ({"status": status} if status else {}))


def child_job(ns, job_set, spec, *, role="workers", index=0, attempt=0, labels=None, **job_fields):
    """Create a Job of the set, and return its name."""
    metadata = job_set["metadata"]
    own = {
        "jobset-name": metadata["name"],
        "jobset-uid": metadata["uid"],
        "replicatedjob-name": role,
        "job-index": index,
        "restart-attempt": attempt,
    }
    labels = {f"jobset.sigs.k8s.io/{key}": str(value) for key, value in own.items()} | (labels or {})
    name = f"{metadata['name']}-{role}-{index}"
    job = w.job(name, spec, labels=labels, **{"completionMode": "Indexed", "completions": 1} | job_fields)
    ns.create(owned_by(job_set, with_metadata(job, labels=labels)))
    return name


def cron_run(ns, cron_job, number=1):
    """Create a Job from the CronJob's template, and return its name."""
    name = f"{cron_job['metadata']['name']}-{number}"
    ns.create(owned_by(cron_job, plain("Job", name, "batch/v1", spec=cron_job["spec"]["jobTemplate"]["spec"])))
    return name


def replica(ns, kind, name, spec, labels=None):
    """Create a Deployment, ReplicaSet, StatefulSet or DaemonSet with one pod, and return the pod's name."""
    owner, labels = ns.create(plain(kind, name, "apps/v1", spec={})), labels or {}
    if kind == "Deployment":
        owner = ns.create(owned_by(owner, plain("ReplicaSet", f"{name}-1", "apps/v1", spec={})))
        labels = labels | {"pod-template-hash": "1"}
    ns.create(owned_by(owner, w.pod(f"{name}-0", spec, labels=labels, restartPolicy="Always")))
    return f"{name}-0"


def gang(ns, name, *, pods=None, jobs=None):
    """Create the members of a coscheduling group. `pods` and `jobs` give each one's pod spec by its name."""
    for build, members in ((w.pod, pods), (w.job, jobs)):
        for member, spec in (members or {}).items():
            ns.create(build(member, spec, labels={POD_GROUP: name}))


def spark_driver(ns, name, spec, application=None):
    return ns.create(w.pod(name, spec, labels=_spark_labels("driver", application)))


def spark_executor(ns, driver, name, spec):
    labels = _spark_labels("executor", driver["metadata"]["labels"].get("spark-app-selector"))
    return ns.create(owned_by(driver, w.pod(name, spec, labels=labels)))


def _spark_labels(role, application):
    return {"spark-role": role} | ({"spark-app-selector": application} if application else {})
