"""`make demo`: the real controller at work on broken and healthy Jobs. All that it shows is read from the cluster."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from testcluster import workloads
from testcluster.api import Json, condition
from testcluster.cluster import Cluster
from testcluster.controller import TRIAGE, Controller, policy
from testcluster.crds import install_output_crds
from testcluster.namespace import Namespace
from testcluster.waiting import WaitTimeoutError

TIME_LIMIT = 100
WARN_AFTER, AFTER = "3s", "20s"
LATE_SECRET = "issued-late"
RULES: list[Json] = [
    {"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"},
    {
        "name": "broken-config",
        "match": {"categories": ["ConfigIssue"]},
        "action": "FailJob",
        "warnAfter": WARN_AFTER,
        "after": AFTER,
    },
]


@dataclass(frozen=True)
class Case:
    job: Json
    expected: str  # the cause that ends it, or Complete

    @property
    def name(self) -> str:
        return str(self.job["metadata"]["name"])


FATAL_42 = {"podtriage.io/abort-on-exit-codes": "42"}
CASES = [
    Case(workloads.job("image-typo", workloads.invalid_image()), "InvalidImageName"),
    Case(workloads.job("no-secret", workloads.missing_secret("db-password")), "MissingSecret"),
    Case(workloads.job("no-config", workloads.missing_config_map_volume("settings")), "MissingConfigMap"),
    Case(workloads.job("exit-42", workloads.exits(42), annotations=FATAL_42), "ExitCode"),
    Case(workloads.job("late-secret", workloads.missing_secret(LATE_SECRET)), "Complete"),
    Case(workloads.job("healthy", workloads.succeeds()), "Complete"),
]
RECORDS = {case.name: ("Ended", "Over") for case in CASES if case.expected != "Complete"}
RECORDS["late-secret"] = "Warned", "Recovered"


def outcome(job: Json) -> str | None:
    if failed := condition(job, "Failed"):
        return str(failed["reason"])
    return "Complete" if condition(job, "Complete") else None


def verdict(job: Json) -> Json:
    written: Json = json.loads(job["metadata"].get("annotations", {}).get("podtriage.io/verdict", "{}"))
    return written


class Story:
    """Prints each turn in a Job's life once, as it happens."""

    def __init__(self, ns: Namespace) -> None:
        self._ns = ns
        self._began = time.monotonic()
        self._told: set[tuple[str, str]] = set()

    def follow(self) -> bool:
        """Tell what is new, and return whether every Job has ended."""
        for pod in self._ns.pods():
            name = pod["metadata"]["labels"]["batch.kubernetes.io/job-name"]
            if stuck := condition(pod, "podtriage.io/Diagnosed"):
                self._tell(name, "stuck", stuck["reason"])
        jobs = self._ns.list("Job")
        for job in jobs:
            if condition(job, "podtriage.io/Warned"):
                self._tell(job["metadata"]["name"], "warned", "FailJob will follow unless it recovers")
        if self.was_warned("late-secret") and ("late-secret", "fixed") not in self._told:
            self._ns.create(workloads.secret(LATE_SECRET))
            self._tell("late-secret", "fixed", "its Secret arrives")
        for job in jobs:
            name, ended = job["metadata"]["name"], outcome(job)
            if ended == "Complete":
                self._tell(name, "Complete", "left alone")
            elif ended:
                self._tell(name, "Failed", f"{ended}, by rule {verdict(job).get('rule', '(none)')}")
        return all(map(outcome, jobs))

    def was_warned(self, name: str) -> bool:
        return (name, "warned") in self._told

    def _tell(self, name: str, turn: str, detail: str) -> None:
        if (name, turn) not in self._told:
            self._told.add((name, turn))
            print(f"{time.monotonic() - self._began:4.0f}s  {name:<12} {turn:<9} {detail}", flush=True)


def show_report(ns: Namespace) -> None:
    command = [str(TRIAGE), "report", "-n", ns.name, "--since", "5m"]
    print(f"\n$ triage {' '.join(command[1:])}", flush=True)
    subprocess.run(command, check=True)


def recorded(ns: Namespace) -> dict[str, tuple[str, str]]:
    """The outcome and state of each Job that has a record."""
    specs = (each["spec"] for each in ns.list("TriageRecord"))
    return {spec["workload"].removeprefix("job/"): (spec["outcome"], spec["state"]) for spec in specs}


def surprises(ns: Namespace, story: Story) -> list[str]:
    found = [] if story.was_warned("late-secret") else ["late-secret was never warned"]
    for case in CASES:
        job = ns.get("Job", case.name)
        if outcome(job) != case.expected:
            found.append(f"{case.name} should be {case.expected}, but is {outcome(job) or 'unfinished'}")
        elif verdict(job).get("cause", "Complete") != case.expected:
            found.append(f"{case.name} has the wrong verdict: {verdict(job)}")
    return found if recorded(ns) == RECORDS else [*found, f"the records should be {RECORDS}, but are {recorded(ns)}"]


def main() -> int:
    cluster = Cluster.current()
    install_output_crds(cluster.api)
    ns = Namespace.fresh(cluster.api, "demo")
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder), cluster.kubeconfig, [f"--namespace={ns.name}"])
        (controller.rules_dir / "demo.yaml").write_text(json.dumps(policy(RULES, ns.name, name="demo")))
        controller.start()
        try:
            print(f"\n{len(CASES)} Jobs. The policy fails a bad image name at once, other bad config after {AFTER}.")
            story = Story(ns)
            for case in CASES:
                ns.create(case.job)
            with suppress(WaitTimeoutError):  # reported below, Job by Job
                ns.wait_for("every Job to end", story.follow, TIME_LIMIT)
                ns.wait_for("the records", lambda: recorded(ns) == RECORDS, 10)
        finally:
            controller.stop()
        show_report(ns)
        if problems := surprises(ns, story):
            print(ns.describe(), controller.output(), "The demo went wrong:", *problems, sep="\n", file=sys.stderr)
        return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
