"""What is worth knowing of a workload although it is no diagnosis. Only the text output has these."""

from collections.abc import Iterator, Sequence

from triage.diagnosis.messages.excerpts import excerpt
from triage.diagnosis.stalls import stalls_of
from triage.diagnosis.stalls.helpers import MAIN_CONTAINER
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer
from triage.explain.targets import Named
from triage.explain.wording import clock
from triage.objects import Job, Pod
from triage.objects.evidence import Topic
from triage.objects.owner import OtherOwner, Replicated
from triage.plan.interruptions import ANNOTATIONS
from triage.plurals import count, listed
from triage.text import printable
from triage.workloads import snapshot_of

_MOST_PODS = 3


def remarks(workload: Named, entries: Sequence[Entry], explainer: Explainer) -> Iterator[str]:
    if isinstance(workload, OtherOwner) and workload.message:
        yield f"Its status says: {excerpt(workload.message)}"
    # The entry of a Job that is still suspended says the same.
    written = filter(None, map(workload.metadata.annotations.get, ANNOTATIONS.values()))
    yield from () if any(entry.resume for entry in entries) else (f"At {printable(each, 4000)}" for each in written)
    if not entries and (wanted := unseen_pods(workload, explainer)):
        yield f"It wants {count(wanted, 'pod')}, and {explainer.inventory.NONE_SEEN}."
    diagnosed = {id(entry.pod) for entry in entries}
    pods = (each for each in explainer.members([workload]) if isinstance(each, Pod) and id(each) not in diagnosed)
    about_pods = [said for pod in pods if (said := _about_pod(pod, explainer))]
    for said in about_pods[:_MOST_PODS]:
        yield from said
    if more := len(about_pods[_MOST_PODS:]):
        yield f"There are notes on {count(more, 'more pod')}; name one as pod/NAME to see them."


def unseen_pods(workload: Named, explainer: Explainer) -> int:
    """How many pods the workload wants, if not one of them can be seen."""
    if not isinstance(workload, Job | Replicated) or workload.deleting or explainer.inventory.is_manifest(workload):
        return 0
    wanted = workload.status.active if isinstance(workload, Job) else workload.wanted
    return 0 if any(isinstance(each, Pod) for each in explainer.members([workload])) else wanted


def is_running_unready(pod: Pod) -> bool:
    return pod.status.phase == "Running" and not pod.deleting and pod.condition("Ready", "False") is not None


def _about_pod(pod: Pod, explainer: Explainer) -> list[str]:
    if pod.finished or (pod.condition("Ready") and not pod.deleting):
        return []
    stall = _coming_stall(pod, explainer)
    said = (_not_ready(pod, explainer), stall or _partly_finished(pod))
    return [f"Pod {pod.metadata.name} {each}" for each in said if each]


def _not_ready(pod: Pod, explainer: Explainer) -> str:
    """A container that has finished makes its pod not ready too, so only those that run are named."""
    if not is_running_unready(pod):
        return ""
    statuses = (*pod.status.container_statuses, *pod.status.init_container_statuses)
    names = [each.name for each in statuses if each.state.running and not each.ready]
    if not names:
        condition = pod.condition("Ready", "False")
        is_gated = condition and condition.reason == "ReadinessGatesNotReady"
        return f"is running and not ready: {excerpt(condition.message)}" if condition and is_gated else ""
    evidence = explainer.inventory.evidence_about(pod)
    probes = filter(None, (evidence.get((Topic.NOT_READY, name)) for name in names))
    words = f"is running, and container {listed(names, 3)} is not ready."
    if probe := max(probes, key=lambda each: each.last, default=None):
        return f"{words} At {clock(probe.last, explainer.now)}: {excerpt(probe.message)}"
    return words


def _coming_stall(pod: Pod, explainer: Explainer) -> str:
    try:
        stalls = stalls_of(snapshot_of(pod, explainer.inventory), explainer.options(pod.metadata.namespace))
    except (ArithmeticError, ValueError):  # A time in the pod is out of range.
        return ""
    stall = min((each for each in stalls if each.began > explainer.now), key=lambda each: each.began, default=None)
    if stall is None:
        return ""
    where = f" in container {stall.container}" if stall.container else ""
    when = clock(stall.began, explainer.now)
    return f"counts as {stall.cause}{where} from {when} if nothing changes (see --stalled-after): {stall.evidence}"


def _partly_finished(pod: Pod) -> str:
    statuses = pod.status.container_statuses
    finished = [each.name for each in statuses if each.state.terminated and not each.state.terminated.exit_code]
    running = [each.name for each in statuses if each.state.running]
    if pod.spec.restart_policy == "Always" or pod.deleting or not (finished and running):
        return ""
    words = f"has finished container {listed(finished, 3)}, and still runs {listed(running, 3)}."
    if pod.metadata.annotations.get(MAIN_CONTAINER, "").strip() in running:
        return words
    return f"{words} If only helpers run, name the container that does the work in the annotation {MAIN_CONTAINER}."
