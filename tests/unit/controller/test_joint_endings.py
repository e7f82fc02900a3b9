"""The pods or Jobs of one workload that are ended for one fault are one ending in budgets, counts and notices."""

from testcluster import workloads as w
from testcluster.api import condition
from tests.e2e.outcomes import verdict
from tests.unit.controller.scenario import SECRET, SKIP, TYPO, announced, deny_deadlines, endings, on
from tests.unit.simulation import builders as b


def add_pods(ns, owner, spec, *names):
    for name in names:
        ns.create(b.owned_by(b.unknown_owner("example.com/v1", "Pipeline", owner), w.pod(name, spec)))


def test_an_owners_pods_spend_one_turn_of_the_budget_and_another_workload_waits_for_its_own(sim, ns):
    running = sim.start(on(TYPO), namespace_budget=1)
    add_pods(ns, "wide", w.invalid_image(), *"abcde")
    sim.run(5)
    add_pods(ns, "next", w.invalid_image(), "waits")
    sim.run(20)

    *wide, waiting = map(verdict, ns.pods())
    assert waiting is None
    [first] = [each for each in wide if "partOf" not in each]
    assert {each.get("partOf", first["time"]) for each in wide} == {first["time"]}
    assert (endings(running), running.metric("triage_workloads_ended_total")) == (1, 1)
    assert announced(ns) == [("Pipeline", "wide")]
    assert [each["type"] for each in ns.events("wide", "TriageAlsoEnded")] == ["Normal"]
    assert len(running.logs(event="also ended")) == 4


def test_pods_with_different_faults_are_different_endings(sim, ns):
    running = sim.start(on(SECRET, after="5s", mode="Audit"), on(SECRET, after="5s"))
    for secret in "ab":
        add_pods(ns, "wide", w.missing_secret(secret), f"needs-{secret}")

    sim.run(60)

    assert endings(running) == len(announced(ns)) == running.metric("triage_audit_endings_total") == 2


def test_a_job_sets_children_are_one_ending_and_so_one_audit(sim, ns):
    running, job_set = sim.start(on(TYPO, mode="Audit"), on(TYPO)), b.job_set(ns, "set")
    children = [b.child_job(ns, job_set, w.invalid_image(), index=index) for index in range(3)]

    sim.run(60)

    assert all(condition(ns.get("Job", name), "Failed") for name in children)
    assert endings(running) == running.metric("triage_audit_endings_total") == 1
    assert announced(ns) == [("JobSet", "set")]


def test_a_first_write_that_fails_leaves_the_count_to_the_next(sim, ns, network):
    running = sim.start(on(TYPO))
    network.answer(lambda each: each.write and b"podtriage.io/Verdict" in each.body, 409, times=1)
    add_pods(ns, "wide", w.invalid_image(), "a", "b")

    sim.run(120)

    assert all(map(verdict, ns.pods()))
    assert (endings(running), len(announced(ns))) == (1, 1)


def test_an_ending_after_a_withdrawn_one_is_told_and_counted_anew(sim, ns, network):
    running = sim.start(on(SECRET, after="5s"))
    with deny_deadlines(network), network.forbid("pods", "delete"):
        add_pods(ns, "wide", w.missing_secret(), "a")
        ns.wait_for("a verdict", lambda: verdict(ns.get("Pod", "a")))
        ns.annotate("Pod", "a", SKIP)
        ns.wait_for("its withdrawal", lambda: ns.events(reason="TriageWithdrawn"))
    ns.annotate("Pod", "a", dict.fromkeys(SKIP))

    assert "partOf" not in verdict(ns.wait_for_phase("a", "Failed"))
    assert endings(running) == len(announced(ns)) == 2
