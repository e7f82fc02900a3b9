"""The sorts of workload in the soak, and the rules for them. A workload's name begins with its sort."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from testcluster import workloads as w
from tests.e2e.faults.checks import RULES, TYPO
from tests.e2e.faults.scenes import FATAL, exits_beside_a_helper
from tests.e2e.interruptions import CUDA

RETRIES = 2
RETRY, SUSPEND = {"action": "Retry"}, {"action": "Suspend"}  # the labels that choose a rule for an invalid image name
REPORT_CUDA_ERROR = "echo 'CUDA error: unspecified launch failure' >/dev/termination-log"

SOAK_RULES = [
    {"match": CUDA, "action": "Retry", "retries": RETRIES},
    {"match": {"causes": [TYPO], "selector": {"matchLabels": RETRY}}, "action": "Retry", "retries": RETRIES},
    {"match": {"causes": [TYPO], "selector": {"matchLabels": SUSPEND}}, "action": "Suspend"},
    {"match": {"causes": ["MissingConfigMap"]}, "action": "Suspend", "after": "60s"},
    {"match": {"causes": [TYPO], "ownerKinds": ["Deployment"]}, "action": "FailPod"},
    *RULES,
    {"match": FATAL, "action": "FailJob"},
    {"match": {"causes": ["ExitCode"]}, "action": "FailJob", "after": "3s"},
    {"match": {"causes": ["MissingKey", "ErrImageNeverPull"]}, "action": "FailJob", "after": "1s"},
    {"match": {"causes": ["MissingSecret", "SandboxFailed"]}, "action": "FailJob", "after": "60s"},
]
# It denies a deadline to the pods that request a resource, and only the sort `denied` does.
QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "full"},
    "spec": {"hard": {"pods": "0"}, "scopes": ["Terminating", "NotBestEffort"]},
}


class Sort(NamedTuple):
    weight: int
    make: Callable  # from the name, and with `needs_node` also from the spare node
    cause: str | None = None  # what must end it. With none it must complete, unless it is to stay suspended.
    retries: int = 0
    suspended_by: Literal["rule", "owner", None] = None
    repair: Callable | None = None  # from the name, the object that it waits for
    needs_node: bool = False

    @property
    def outcome(self):
        return "Failed" if self.cause else "Suspended" if self.suspended_by else "Complete"

    @property
    def events(self):
        """How many Events of each reason tell of what was done to it."""
        ended, suspended = int(bool(self.cause)), int(self.suspended_by == "rule")
        return {"TriageRetried": self.retries, "TriageSuspended": suspended, "TriageEnded": ended}

    @property
    def record(self):
        """The outcome in the record of its one episode, if anything is done to it."""
        done = [reason.removeprefix("Triage") for reason, count in self.events.items() if count]
        return done[-1] if done else None


def _huge(name):
    spec = w.invalid_image()
    spec["containers"][0]["env"] = [{"name": "BALLAST", "value": "x" * 1_500_000}]
    return w.job(name, spec)


def _full_of_annotations(name):
    metadata = {"name": name, "annotations": {"ballast": "x" * (256 * 1024 - 50)}}
    return w.job(name, w.invalid_image()) | {"metadata": metadata}


def _denied_a_deadline(name):
    spec = exits_beside_a_helper()
    spec["containers"][0]["resources"] = {"requests": {"cpu": "1m"}}
    return w.job(name, spec)


def _fails_once(name):
    unreadable = {"podtriage.io/abort-on-exit-codes": f"not {name}"}
    return w.job(name, w.fails_once(name, then="sleep 10"), annotations=unreadable)


def _fails_on_one_node(name, node):
    """It comes back to that node for as long as no Retry steers it away."""
    variable = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    script = f'if [ "$NODE" = {node.name} ]; then {REPORT_CUDA_ERROR}; exit 1; fi'
    return w.job(name, node.prefer(w.pod_spec(w.container(script, env=[variable]))))


def _stuck_on_every_node(name):
    """One container runs, and ignores SIGTERM for its grace period, so that a Retry has to wait for it."""
    spec = w.beside(w.pod_spec(w.container("sleep 86400")), w.invalid_image())
    return w.job(name, spec, labels=RETRY, backoffLimit=RETRIES - 1)  # which its retries must not use up


SORTS = {
    "typo": Sort(8, lambda name: w.job(name, w.invalid_image()), TYPO),
    "bare": Sort(4, lambda name: w.pod(name, w.invalid_image()), TYPO),
    "key": Sort(3, lambda name: w.job(name, w.missing_key()), "MissingKey"),
    "never": Sort(1, lambda name: w.job(name, w.with_missing_pull_secret(w.never_pull())), "ErrImageNeverPull"),
    "fatal": Sort(2, lambda name: w.job(name, exits_beside_a_helper()), "ExitCode"),
    "denied": Sort(1, _denied_a_deadline, "ExitCode"),
    "full": Sort(1, _full_of_annotations, TYPO),
    "recovering": Sort(6, lambda name: w.job(name, w.missing_secret(name)), repair=w.secret),
    "once": Sort(2, _fails_once),
    "healthy": Sort(4, lambda name: w.job(name, w.succeeds())),
    "unlucky": Sort(2, _fails_on_one_node, retries=1, needs_node=True),
    "everywhere": Sort(1, _stuck_on_every_node, TYPO, retries=RETRIES),
    "suspended": Sort(2, lambda name: w.job(name, w.invalid_image(), labels=SUSPEND), suspended_by="rule"),
    "late": Sort(2, lambda name: w.job(name, w.missing_config_map(name)), repair=w.config_map),
    "waiting": Sort(1, lambda name: w.job(name, w.invalid_image(), labels=RETRY, suspend=True), suspended_by="owner"),
    # A wave begins with one of each of these.
    "huge": Sort(0, _huge, TYPO),
    "failing": Sort(0, lambda name: w.job(name, w.exits(1), backoffLimit=100), "ExitCode"),
}


def sort_of(name):
    """A workload of no sort must be left alone, as a healthy one is."""
    return SORTS.get(name.partition("-")[0], SORTS["healthy"])


def workload(name, spare_node):
    sort = sort_of(name)
    return sort.make(name, spare_node) if sort.needs_node else sort.make(name)
