"""What FailJob ends where a pod's job is more than a Job: an operator's job, or a Spark application."""

from triage.objects import Pod
from triage.workloads.gangs import OWNER, SPARK, Gang, spark_driver_of
from triage.workloads.inventory import Read
from triage.workloads.snapshot import Snapshot


def whole_job(snapshot: Snapshot) -> Gang | None:
    """The pods and Jobs that make up the job, as a gang. A driver that is yet to be read is taken to be one."""
    pod, job = snapshot.pod, snapshot.operator_job
    driver = (spark_driver_of(pod) if pod else None) or ""
    if job:
        nearest = snapshot.owners[0].uid
        through = "" if snapshot.job or driver or nearest == job.metadata.uid else nearest
        gang = Gang(OWNER, job.metadata.uid, driver=driver, through=through)
        return gang if job.DEFINITION.end or not snapshot.group else None
    if not (pod and driver and _ends_spark(snapshot)):
        return None
    # In client mode the driver may be someone's notebook, which Spark does not label.
    found = (
        pod if driver == pod.metadata.uid or not pod.owner else snapshot.inventory.find(snapshot.namespace, pod.owner)
    )
    is_labelled = spark_driver_of(found) == driver if isinstance(found, Pod) else bool(whole_job_reads(snapshot))
    return Gang(SPARK, driver, driver=driver) if is_labelled else None


def whole_job_reads(snapshot: Snapshot) -> tuple[Read, ...]:
    """What must be read, beside the owners, before `whole_job` can be trusted."""
    pod = snapshot.pod
    if not (pod and pod.owner and spark_driver_of(pod) == pod.owner.uid and _ends_spark(snapshot)):
        return ()
    return snapshot.inventory.unanswered(Read(pod.owner, snapshot.namespace))


def _ends_spark(snapshot: Snapshot) -> bool:
    """The operator's kind also stands for the applications that spark-submit starts without it."""
    return any(kind.kind == "SparkApplication" for kind in snapshot.inventory.workload_kinds.all)
