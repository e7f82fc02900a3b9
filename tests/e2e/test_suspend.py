"""Suspend, and the command that it prints."""

import json
import math
import subprocess

import pytest

from testcluster import workloads as w
from testcluster.controller import TRIAGE
from tests.e2e.faults.checks import succeeded
from tests.e2e.faults.conftest import new_proxy, proxied, proxy  # noqa: F401  # pytest finds fixtures by name
from tests.e2e.interruptions import is_settled, resume_command, suspended, told
from tests.e2e.outcomes import completes

pytestmark = pytest.mark.real_node

RULES = [{"match": {"causes": ["MissingSecret"]}, "action": "Suspend", "after": "2s"}]


def test_a_job_suspended_for_a_missing_secret_completes_once_it_is_resumed_as_printed(ns, controller):
    running = controller(RULES)
    ns.create(w.job("train", w.missing_secret(), backoffLimit=0))
    ns.create(w.job("other", w.missing_config_map(), backoffLimit=0))

    command = resume_command(suspended(ns, "train"))

    assert ns.pods("train") == []
    [message] = told(ns, "train", "TriageSuspended")
    assert command in message
    assert 'secret "credentials" not found' in message
    explained = subprocess.run([TRIAGE, "explain", "job/train", "-n", ns.name, "-o", "json"], capture_output=True)
    [entry] = json.loads(explained.stdout)
    assert (entry["outcome"], entry["cause"], entry["resume"]) == ("suspended", "MissingSecret", command)
    [record] = ns.wait_for("a record", lambda: ns.list("TriageRecord"))
    assert (record["spec"]["outcome"], record["spec"]["resume"]) == ("Suspended", command)
    assert not ns.get("Job", "other")["spec"]["suspend"]

    ns.create(w.secret())
    subprocess.run(command, shell=True, check=True)
    completes(ns, "train")
    assert running.metric("triage_actions_total", action="Suspend", result="suspended") == 1


def test_a_controller_killed_after_every_write_suspends_once(ns, proxy, proxied):  # noqa: F811
    def revive():
        if not running.running:
            running.start(wait=False)

    running = proxied(rules=RULES)
    with proxy.after(lambda r: succeeded(r) and r.resource in ("jobs", "events"), running.kill, math.inf) as kills:
        ns.create(w.job("train", w.missing_secret(), backoffLimit=0))
        ns.wait_for("the last step", lambda: revive() or is_settled(ns.get("Job", "train")), 400)

    assert kills.hits >= 4
    job = suspended(ns, "train")
    assert "startTime" not in job["status"]
    assert len(told(ns, "train", "TriageSuspended")) == 1
    ns.create(w.secret())
    subprocess.run(resume_command(job), shell=True, check=True)
    completes(ns, "train")
