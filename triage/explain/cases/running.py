"""Runs one case through the same plan as the controller."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from triage.diagnosis.causes import CAUSES, Category
from triage.diagnosis.diagnose import diagnose
from triage.diagnosis.options import DiagnosisOptions
from triage.diagnosis.scheduling import QUEUED_AFTER
from triage.durations import format_duration
from triage.explain.cases.example_objects import BEGAN, example_objects
from triage.explain.cases.model import NOTHING, Case, CaseError, Given
from triage.explain.contents import Contents
from triage.explain.dumps import DumpError, read_dump
from triage.explain.entries import Entry
from triage.explain.explainer import Explainer
from triage.explain.policies import needs_labels
from triage.explain.rule_trace import rule_trace
from triage.explain.targets import parse_targets
from triage.objects import Job, Pod
from triage.plan import Outcome
from triage.policy.library import Library
from triage.policy.model import Policy
from triage.policy.reading.problems import closest
from triage.workloads import Snapshot, WorkloadKinds, snapshot_of


def run_case(
    case: Case, library: Library, folder: Path, namespace: str, kinds: WorkloadKinds, options: DiagnosisOptions
) -> list[tuple[str, str]]:
    """Return labelled lines that say why the case fails, or none if it passes. Raise CaseError if it is invalid."""
    given, library = case.given, _warned_on_time(library)
    if given.cause in CAUSES[Category.STALLED]:  # the case's `after` counts from when the stall does
        options = options._replace(stalled_after=timedelta(0))
    if given.can_ever_fit is False:
        options = options._replace(fixed_nodes=True)
    if given.dump:
        explainer, entries = _from_dump(given, library, folder, kinds, options)
    else:
        explainer, entries = _from_example(given, library, namespace, kinds, options)
    entry = max(entries, key=lambda each: _weight(each, case.after), default=None)
    got = _observed(entry, case.after)
    if all(got[key] == value for key, value in case.expect.items()):
        return []
    keys = [key for key in got if key in case.expect or key == "rule"]
    return [
        ("expected", ", ".join(f"{key} {case.expect[key]}" for key in keys if key in case.expect)),
        ("got", ", ".join(f"{key} {got[key]}" for key in keys)),
        *(("because", why) for why in _why(case, entry, explainer)),
    ]


def _warned_on_time(library: Library) -> Library:
    """A case has no controller that could be late with a warning, so each rule acts after its `after`."""
    if not any(rule.lead for loaded in library.good.values() for each in loaded.policies for rule in each.rules):
        return library

    def on_time(policy: Policy) -> Policy:
        return replace(policy, rules=tuple(replace(rule, warn_after=None) for rule in policy.rules))

    good = (replace(loaded, policies=tuple(map(on_time, loaded.policies))) for loaded in library.good.values())
    return Library([*good, *library.invalid.values()])


def _from_example(
    given: Given, library: Library, namespace: str, kinds: WorkloadKinds, options: DiagnosisOptions
) -> tuple[Explainer, list[Entry]]:
    inventory, subject = example_objects(given, given.namespace or namespace, kinds)
    now = BEGAN + QUEUED_AFTER
    found = diagnose(snapshot_of(subject, inventory), now, options)
    causes = [each.category if each.category is Category.UNKNOWN else each.cause for each in found]
    if causes != [given.fault]:
        raise CaseError(f"what is given is diagnosed as {' and '.join(causes) or 'no fault'}, not {given.fault}")
    explainer = Explainer(inventory, library, now, options)
    return explainer, explainer.entries([subject])


def _from_dump(
    given: Given, library: Library, folder: Path, kinds: WorkloadKinds, options: DiagnosisOptions
) -> tuple[Explainer, list[Entry]]:
    inventory = Contents(kinds)
    try:
        with (folder / given.dump).open("rb") as file:
            read_dump(file, given.dump, inventory)
        targets = parse_targets([given.object or "pods,jobs"])
    except OSError as error:
        raise CaseError(f"{given.dump} cannot be read: {error.strerror}") from None
    except (DumpError, ValueError) as error:
        raise CaseError(str(error)) from None
    workloads = [each for target in targets for each in target.among(inventory, None)]
    if inventory.gaps or not workloads:
        raise CaseError(inventory.gaps[0] if inventory.gaps else f"{given.dump} has no {given.object or 'pod or Job'}")
    pods, jobs = inventory.all(Pod).values(), inventory.all(Job).values()
    times = [*(pod.last_change for pod in pods), *(job.created for job in jobs)]
    times += [pod.metadata.deletion_timestamp for pod in pods if pod.metadata.deletion_timestamp]
    times += [event.last for each in (*pods, *jobs) for event in inventory.events_about(each)]
    # The latest time in a dump is the best guess at when it was taken.
    explainer = Explainer(inventory, library, max(times, default=BEGAN) + QUEUED_AFTER, options)
    entries = explainer.entries(explainer.members(workloads))
    if any(entry.verdict for entry in entries) and not any(entry.plans for entry in entries):
        raise CaseError(f"{given.dump} was taken after the verdict, so there is nothing left to decide")
    entries = [one for one in entries if one.plans and given.cause in ("", one.diagnosis.cause, one.diagnosis.category)]
    if given.cause and not entries:
        raise CaseError(f"{given.dump} shows no {given.cause}")
    return explainer, entries


def _is_done(entry: Entry, after: timedelta) -> bool:
    act_at = entry.act_at
    return entry.outcome == Outcome.SKIP or (act_at is not None and act_at <= entry.diagnosis.since + after)


def _weight(entry: Entry, after: timedelta) -> tuple[bool, int]:
    """When several diagnoses are due, the widest action wins."""
    return _is_done(entry, after), entry.action.width if entry.action else -1


def _observed(entry: Entry | None, after: timedelta) -> dict[str, str]:
    if entry is None:
        return dict.fromkeys(("cause", "rule", "action", "effect"), NOTHING) | {"outcome": Outcome.NONE}
    done = _is_done(entry, after)
    return {
        "cause": entry.diagnosis.cause,
        "rule": entry.rule or NOTHING,
        "action": entry.action if done and entry.action else NOTHING,
        "effect": entry.effect if done and entry.effect else NOTHING,
        "outcome": entry.outcome,
    }


def _why(case: Case, entry: Entry | None, explainer: Explainer) -> list[str]:
    if entry is None and case.given.dump:
        return ["there is no diagnosis"]
    if entry is None:
        return ["a sidecar's fault counts only for a rule that names it"]
    wanted = case.expect.get("rule")
    tried = rule_trace(explainer.scope(entry.plans[0].snapshot), entry.plans)
    why = [f"{rule.id} {result}" for rule, result in tried if rule.id == wanted != entry.rule]
    if wanted not in (None, NOTHING, entry.rule) and not why:
        why = [_why_not_tried(str(wanted), entry.plans[0].snapshot, explainer.library)]
    elif wanted is None and entry.rule is None:
        why = [f"{rule.id} {result}" for rule, result in tried if rule.action == case.expect["action"]]
    if entry.rule and entry.due_at:
        wait = format_duration(entry.due_at - entry.diagnosis.since)
        if entry.act_at:
            why.append(f"{entry.rule} acts after {wait}, and the fault has lasted {format_duration(case.after)}")
        else:
            why.append(f"{entry.rule} asks for {entry.action} after {wait}, but {entry.note}")
    return why


def _why_not_tried(wanted: str, snapshot: Snapshot, library: Library) -> str:
    selecting = filter(needs_labels, library.policies(None))
    if snapshot.namespace_labels is None and any(rule.id == wanted for policy in selecting for rule in policy.rules):
        return f"the policy of {wanted} is left out, since the dump lacks the Namespace whose labels it selects by"
    known = [rule.id for loaded in library.good.values() for policy in loaded.policies for rule in policy.rules]
    if wanted in known:
        return f"the policy of {wanted} does not apply to namespace {snapshot.namespace}"
    meant = next((each for each in known if each.endswith(f"/{wanted}")), None) or closest(wanted, known)
    return f"there is no rule {wanted}" + (f'; did you mean "{meant}"?' if meant else "")
