"""Prints docs/causes.md, from the table of causes and what the default policy decides for each."""

from pathlib import Path

from triage.diagnosis.causes import CAUSES, Category
from triage.diagnosis.messages import CATALOGUE, Names, classification
from triage.diagnosis.model import diagnosis_of
from triage.durations import format_duration
from triage.objects import Pod
from triage.objects.meta import EPOCH
from triage.policy.library import Library, Scope
from triage.policy.reading import read_paths
from triage.policy.rule_order import match_rules
from triage.workloads.snapshot import Snapshot

HEAD = """\
# Causes

<!-- Generated: python docs/make_causes.py > docs/causes.md -->

Every diagnosis has one of these causes. `triage explain` gives the fix with the names filled in.

The last column is what [the default policy](../rules/default.yaml) does for a Job none of whose pods has started.
Where one has, it only reports. It also ends a CronJob's stuck run once the CronJob has been corrected, and after an
hour of an `InfrastructureIssue`. A wait means "not before": see [the last look](endings.md#the-last-look).
"""
MEANINGS = {
    Category.CONFIG: "A person must change something.",
    Category.INFRASTRUCTURE: "It may clear, or work on another node.",
    Category.CONTAINER: "The program failed. One that was stopped by a deletion, a disruption or a deadline did not.",
    Category.DISRUPTION: "Not the workload's fault.",
    Category.WAITING: "Waiting for room or a turn.",
    Category.UNKNOWN: (
        "An error that the table does not know. Its cause is Kubernetes' own reason, which a rule can match with\n"
        "`reasons`. The default policy leaves it alone."
    ),
}
TAIL = """
## How messages are read

- Unrecognised text is never a `ConfigIssue`.
- Where a message holds both a passing and a permanent error, the passing one wins.
- Names of images, Secrets and hosts are masked first, so `team/not-found:429` sways nothing.
- A host name that does not resolve is `RegistryUnavailable`: a typo and a DNS outage read the same.
- containerd may report a mirror's "not found" and drop the upstream's error. That reads as `ImageNotFound`, as does
  a Harbor proxy cache whose upstream has failed.

The patterns are in `triage/diagnosis/messages/tables/`. To add one, add an entry there and a line to
`tests/unit/diagnosis/messages/cases/`. Those cases are model-labelled. The wordings of containerd and the kubelet were
checked against their source and a real node; those of CRI-O, Docker and hosted registries were not run.
"""


def handling(cause: str, scope: Scope) -> str:
    diagnosis = diagnosis_of(classification(cause, Names()), cause, "", EPOCH)
    match = next(iter(match_rules(scope, Snapshot(Pod()), diagnosis)), None)
    if match is None:
        return "nothing"
    wait = match.due_at - diagnosis.since
    return f"`{match.rule.action}` " + (f"after {format_duration(wait)}" if wait else "at once")


def page() -> str:
    scope = Library(read_paths([Path(__file__).parents[1] / "rules" / "default.yaml"])).scope("default", {})
    lines = [HEAD]
    for category, causes in CAUSES.items():
        lines += [f"## {category}", "", MEANINGS[category], ""]
        if causes:
            lines += ["| Cause | Symptom | Fix | By default |", "|---|---|---|---|"]
            for cause in causes:
                cells = f"`{cause}`", CATALOGUE[cause].symptom, CATALOGUE[cause].advice, handling(cause, scope)
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
            lines.append("")
    return "\n".join(lines) + TAIL


if __name__ == "__main__":
    print(page(), end="")
