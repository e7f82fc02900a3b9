"""An entry: one thing that is, or was, wrong with one object."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from triage.diagnosis.model import Diagnosis
from triage.explain.past_episodes import PastEpisode
from triage.objects import Job, Pod
from triage.objects.owner import Owner
from triage.objects.quantity import gpus_in
from triage.plan import Outcome, Plan, Verdict
from triage.policy.model import Action, Mode
from triage.workloads import JobGroup

# The outcomes of a workload that has died, with a verdict and without one.
ENDED, FAILED = "ended", "failed"
SUSPENDED = "suspended"  # by a rule, and not yet resumed
GONE = "gone"  # it has been deleted, and is not known to have died of the fault


class Entry(Struct, frozen=True):
    subject: Pod | Job | JobGroup | Owner
    workload: str  # the top owner, such as cronjob/nightly
    diagnosis: Diagnosis
    outcome: str  # a plan's, or else ENDED, FAILED, SUSPENDED or GONE
    pod: Pod | None = None  # the pod at fault, if it is still there
    pod_name: str | None = None
    rule: str | None = None
    action: Action | None = None  # as the rule gives it
    mode: Mode | None = None
    effect: Action | None = None  # the ending that happens, narrowed to the owners that there are
    due_at: datetime | None = None  # when the rule's `after` runs out, whether or not anything follows
    note: str = ""  # why nothing is ended, or what the ending still waits for
    hint: str = ""
    resume: str = ""  # the command that resumes a suspended workload
    verdict: Verdict | None = None
    plans: Sequence[Plan] = ()  # for a present fault; the first one decides
    past: PastEpisode | None = None  # where the entry comes from, if the subject is gone
    earlier: Sequence[PastEpisode] = ()  # of the object that was named, the newest first

    @property
    def act_at(self) -> datetime | None:
        return self.due_at if self.outcome in (Outcome.END, Outcome.REPORT) else None

    @property
    def warned_at(self) -> datetime | None:
        return self.plans[0].warning.given_at if self.plans and self.plans[0].warning else None

    @property
    def warn_at(self) -> datetime | None:
        """When the warning is due, if it is yet to be given."""
        return self.plans[0].warn_at if self.plans else None

    @property
    def passed_over(self) -> list[Plan]:
        """The earlier rules whose Retry or Suspend cannot be done."""
        return [plan for plan in self.plans[1:] if plan.match and plan.match.passed_over and plan.obstacle]

    @property
    def gpus(self) -> float:
        """Those that the pod keeps from others: it has a node, and has not ended."""
        pod = self.pod
        if pod is None or pod.finished or not pod.spec.node_name:
            return 0
        return gpus_in(pod.spec.requests())


def entry_of(plans: Sequence[Plan]) -> Entry:
    """Describe the plans for one diagnosis."""
    plan, snapshot, pod = plans[0], plans[0].snapshot, plans[0].snapshot.pod
    entry = Entry(snapshot.subject, snapshot.top_owner_name, plan.diagnosis, plan.outcome, pod, plans=plans)
    entry = replace(entry, pod_name=pod.metadata.name if pod else None, due_at=plan.due_at, note=_note(plan))
    if plan.match is None:
        return entry
    rule, effect = plan.match.rule, plan.ending.effect if plan.ending and plan.outcome is Outcome.END else None
    return replace(entry, rule=rule.id, action=rule.action, mode=rule.mode, hint=rule.hint, effect=effect)


def _note(plan: Plan) -> str:
    if plan.match is None:
        return "no rule that can be seen from here matches"
    if plan.outcome is Outcome.AUDIT:
        return "the rule is in Audit mode"
    reason = plan.decline or plan.hold or plan.wait
    return reason.why if reason else ""
