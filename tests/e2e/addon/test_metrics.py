import pytest

from testcluster import workloads
from tests.e2e.outcomes import completes, diagnosed, ended, only_pod

END_TYPOS = [{"match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}]
END_SECRETS = [{"match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "2s"}]


def reaches(ns, running, value, name, **labels):
    ns.wait_for(f"{name} to be {value}", lambda: running.metric(name, namespace=ns.name, **labels) == value)


def would_be_ended(ns, *jobs):
    for job in jobs:
        ns.create(workloads.job(job, workloads.missing_secret(job)))
    for job in jobs:
        ns.wait_for(f"the audit of {job}", lambda job=job: ns.events(job, reason="TriageAudit"))


@pytest.mark.real_node
def test_stuck_pods_show_what_they_hold_on_a_node_until_they_recover(ns, controller):
    running = controller()
    spec = workloads.missing_secret()
    spec["containers"][0]["resources"] = {"requests": {"cpu": "10m", "memory": "16Mi"}}
    ns.create(workloads.job("train", spec, parallelism=2, completions=2))
    waiting = workloads.succeeds()
    waiting["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 8}}
    ns.create(workloads.job("no-room", waiting))

    reaches(ns, running, 2, "triage_stuck_pods", cause="MissingSecret")
    reaches(ns, running, 1, "triage_stuck_pods", cause="Unschedulable")
    held = {
        name: running.metric("triage_stuck_resources", resource=name) for name in ("cpu", "memory", "nvidia.com/gpu")
    }
    assert held == {"cpu": 0.02, "memory": 32 * 2**20, "nvidia.com/gpu": 0}

    def lost(resource):
        return running.metric("triage_stuck_resource_seconds_total", resource=resource)

    first = lost("cpu")
    assert 0 < first < lost("cpu")

    ns.create(workloads.secret())
    completes(ns, "train")
    reaches(ns, running, 0, "triage_stuck_resources")
    assert lost("cpu") / 0.01 == pytest.approx(lost("memory") / (16 * 2**20), rel=0.01)


def test_audit_counts_would_be_endings_and_only_those_that_recover(ns, controller):
    running = controller(END_SECRETS, mode="Audit")
    would_be_ended(ns, "mended", "abandoned", "stuck")
    reaches(ns, running, 3, "triage_audit_endings_total", rule="test/rule-1", cause="MissingSecret")
    ns.delete("Job", "abandoned")
    ns.create(workloads.secret("mended"))
    completes(ns, "mended")
    reaches(ns, running, 1, "triage_stuck_pods")
    assert running.metric("triage_audit_recoveries_total", rule="test/rule-1", cause="MissingSecret") == 1
    assert running.metric("triage_audit_endings_total") == 3


def test_a_recovery_is_counted_by_the_controller_after_the_one_that_audited(ns, controller):
    running = controller(END_SECRETS, mode="Audit")
    would_be_ended(ns, "mended")
    running.stop()
    running.start()
    pod = only_pod(ns, "mended")["metadata"]["name"]

    def failures():
        return sum(event["count"] for event in ns.events(pod, reason="Failed"))

    before = failures()
    ns.wait_for("a failure that the new controller has watched", lambda: failures() > before)
    would_be_ended(ns, "control")
    ns.create(workloads.secret("mended"))
    completes(ns, "mended")
    reaches(ns, running, 1, "triage_audit_recoveries_total")
    assert running.metric("triage_audit_endings_total") == 1  # the control


def test_a_deleted_namespaces_series_go(api, ns, new_namespace, controller):
    other = new_namespace()
    running = controller(END_TYPOS, namespaces=[ns, other])
    for each in (ns, other):
        each.create(workloads.job("stuck", workloads.missing_secret()))
        reaches(each, running, 1, "triage_stuck_pods")
    api.delete("Namespace", other.name)
    ns.wait_for("its series to go", lambda: other.name not in running.http("/metrics").data.decode())
    assert running.metric("triage_diagnoses_total", namespace=ns.name) == 1


def test_two_replicas_add_up_to_one_before_and_after_the_lead_changes(ns, controller):
    flags = ["--leader-elect", f"--lease-namespace={ns.name}"]
    leader = controller(END_TYPOS, flags=flags)
    ns.wait_for("a leader", lambda: leader.metric("triage_leader"))
    standby = controller(END_TYPOS, flags=flags)
    ns.create(workloads.job("stuck", workloads.missing_secret()))
    ns.create(workloads.job("typo", workloads.invalid_image()))
    diagnosed(ns, "stuck", "MissingSecret")
    ended(ns, "typo", "InvalidImageName")

    reaches(ns, leader, 1, "triage_stuck_pods")
    assert leader.metric("triage_workloads_ended_total") == leader.metric("triage_action_delay_seconds_count") == 1
    assert ns.name not in standby.http("/metrics").data.decode()
    assert standby.metric("triage_watch_age_seconds", resource="pods") > 0

    leader.stop()
    reaches(ns, standby, 1, "triage_stuck_pods")
    assert standby.metric("triage_diagnoses_total") == standby.metric("triage_workloads_ended_total") == 0
