"""The pods that every engine is asked to run, the rules that end them, and the process that runs an engine."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from testcluster import linux
from testcluster import workloads as w
from testcluster.waiting import wait_for
from tests.e2e.outcomes import completes, ended, verdict

ENVIRONMENTS = Path(__file__).parents[2] / ".engines"

RULES = [
    {"match": {"causes": ["ImageNotFound", "MissingSecret", "Unschedulable"]}, "action": "FailJob", "after": "2s"},
    {"match": {"exitCodes": {"operator": "In", "values": [42]}}, "action": "FailJob"},
]


class Case(NamedTuple):
    """The engine puts the label `case: NAME` on the pod. A healthy case has no cause."""

    name: str
    spec: dict
    cause: str | None

    def described(self, ns):
        """What the engine's process is told."""
        return {"name": self.name, "namespace": ns.name, "spec": self.spec}


def faults(registry, *, in_job):
    too_large = w.succeeds()
    too_large["containers"][0]["resources"] = {"requests": {"cpu": "1000"}}
    # Airflow's pod operator gives up on a failed pull by itself, unless the message has a word such as "timeout".
    absent_image = registry.fail("timeout", 404)
    # A pod that has no Job is over when it exits, so there is something to end only while another container runs.
    aborts = w.exits(42) if in_job else w.beside(w.exits(42), w.healthy())
    return [
        Case("image", w.succeeds(absent_image), "ImageNotFound"),
        Case("secret", w.missing_secret("absent"), "MissingSecret"),
        Case("exit", aborts, "ExitCode"),
        Case("unschedulable", too_large, "Unschedulable"),
    ]


def healthy(ns):
    """The pod of the missing Secret, with its Secret in place."""
    ns.create(w.secret("present"))
    return Case("healthy", w.missing_secret("present"), None)


def job_name(ns, case):
    def found():
        jobs = ns.list("Job")
        return [job for job in jobs if job["spec"]["template"]["metadata"]["labels"]["case"] == case.name]

    [job] = ns.wait_for(f"the Job of the case {case.name}", found)
    return job["metadata"]["name"]


def check_job(ns, case):
    """We have failed the case's Job with its cause, or have let the healthy one complete."""
    if case.cause:
        ended(ns, job_name(ns, case), case.cause)
    else:
        completes(ns, job_name(ns, case))


def check_pod(ns, case):
    """The same for a pod that has no Job."""
    [pod] = ns.list("Pod", labels=f"case={case.name}")
    pod = ns.wait_for_phase(pod["metadata"]["name"], "Failed" if case.cause else "Succeeded")
    assert (verdict(pod) or {}).get("cause") == case.cause


class Engine:
    """Starts programs from one engine's environment, and kills those that are left on exit."""

    def __init__(self, engine, folder, settings):
        self._bin = ENVIRONMENTS / engine / "bin"
        assert self._bin.exists(), f"run `make .engines/{engine}/.installed` first"
        self._folder = folder
        self._env = {"PATH": f"{self._bin}:{os.defpath}", "HOME": str(folder), "PYTHONUNBUFFERED": "1", **settings}
        self._env["KUBECONFIG"] = os.environ["KUBECONFIG"]
        self._processes = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            process.kill()
            process.wait()

    def start(self, name, program, *arguments, **settings):
        with (self._folder / f"{name}.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                [self._bin / program, *arguments],
                env=self._env | settings,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=linux.die_with_parent,
            )

    def start_case(self, ns, case, script, *arguments):
        """The script finds the case in the variable CASE."""
        self.start(case.name, "python", script, *arguments, CASE=json.dumps(case.described(ns)))

    def log(self, name):
        return (self._folder / f"{name}.log").read_text(errors="replace")

    def wait(self, name, timeout=180):
        """The program's exit status. One that hangs fails the test and shows its log."""
        process = self._processes[name]
        wait_for(f"the run {name} to end", lambda: process.poll() is not None, timeout, dump=lambda: self.log(name))
        return process.returncode
