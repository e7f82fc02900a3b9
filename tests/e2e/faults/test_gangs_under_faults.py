"""A gang is ended whole and once, or not at all, whatever goes wrong on the way."""

from testcluster import workloads
from tests.e2e.faults.checks import sealing, struck
from tests.e2e.outcomes import assert_left_alone, ended

RULES = [{"match": {"causes": ["Gated"]}, "action": "FailGang", "gangLabel": "run", "after": "1s"}]
MEMBERS = ("a", "b", "c", "d")


def gated(name, run):
    spec = workloads.healthy() | {"schedulingGates": [{"name": "example.com/queue"}]}
    return workloads.job(name, spec, labels={"run": run})


def submit(ns, names, run="one"):
    for name in names:
        ns.create(gated(name, run))
    ns.wait_for("their pods", lambda: all(ns.pods(name) for name in names))


def test_refused_events_and_a_refused_member_leave_no_member_out_and_make_no_second_ending(ns, proxy, proxied):
    submit(ns, MEMBERS)
    proxy.answer(lambda request: request.method == "POST", 403)
    refusal = proxy.answer(lambda request: sealing(request) and len(proxy.seen(sealing)) > 1, 500, times=4)

    running = proxied(rules=RULES)

    struck(refusal, 4)
    assert len({ended(ns, name, "Gated")["time"] for name in MEMBERS}) == 1
    assert running.metric("triage_actions_total", result="ended") == 1


def test_a_gang_that_is_let_in_while_its_members_are_being_listed_survives(ns, proxy, proxied):
    submit(ns, ["admitted"])
    [pod] = ns.pods("admitted")
    admission = proxy.after(
        lambda request: request.query.get("labelSelector") == "run",
        lambda: ns.patch("Pod", pod["metadata"]["name"], {"spec": {"schedulingGates": None}}),
    )
    proxied(rules=RULES)
    struck(admission)

    submit(ns, ["control"], run="two")

    ended(ns, "control", "Gated")
    assert_left_alone(ns, "Job", "admitted")
