"""Policy files and resources that change under a running controller."""

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.faults.checks import assert_one_event, doom
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.unit.controller.scenario import TYPO, on
from tests.unit.simulation.requests import writing
from triage.policy.library import MOST_RULES_PER_NAMESPACE

BAD_REGEX = [{"match": {"message": "(unclosed"}, "action": "Skip"}]


def readiness(ns, document, reason="Valid"):
    """The policy's Ready condition, once it has this reason for the present generation."""

    def reported():
        live = ns.get(document["kind"], document["metadata"]["name"])
        ready = condition(live, "Ready", None)
        current = ready and ready["observedGeneration"] == live["metadata"]["generation"]
        return current and ready["reason"] == reason and ready

    return ns.wait_for(f"the policy to be {reason}", reported, 30)


def test_an_edited_file_takes_effect_on_pods_that_are_already_stuck(sim, ns):
    running = sim.start(on(TYPO, mode="Audit"), reload=True)
    assert_one_event(ns, doom(ns), "TriageAudit")
    assert_left_alone(ns, "Job", "doomed")

    running.write_policy(policy([on(TYPO)], None))

    ended(ns, "doomed", TYPO, timeout=8)


def test_an_invalid_file_keeps_its_last_good_version(sim, ns):
    running = sim.start(on(TYPO), reload=True)

    path = running.write_policy(policy([on(TYPO, "FailJbo")], None))

    [error] = sim.wait_for("the error", lambda: running.logs(event="invalid policy"))
    line = next(number for number, each in enumerate(path.read_text().splitlines(), 1) if "FailJbo" in each)
    assert error["error"].startswith(f"{path}:{line}: ")
    assert running.metric("triage_policy_valid", source=str(path)) == 0
    ended(ns, doom(ns), TYPO)


def test_a_new_invalid_file_holds_endings_in_its_own_namespace_only(sim, ns):
    running, team = sim.start(reload=True), sim.namespace("team")
    broken = running.rules_dir / "namespaces" / team.name / "policy.yaml"
    broken.parent.mkdir(parents=True)
    broken.write_text("rules: [")
    running.write_policy(policy([on(TYPO)], None))
    sim.wait_for("the error", lambda: running.logs(event="invalid policy"))
    doom(team)

    ended(ns, doom(ns), TYPO)

    assert "is invalid" in assert_one_event(team, "doomed", "TriageHeld")["message"]
    assert_left_alone(team, "Job", "doomed")
    broken.unlink()
    ended(team, "doomed", TYPO, timeout=8)


def test_removing_a_file_removes_its_rules(sim, ns):
    running = sim.start(on(TYPO), reload=True)
    ended(ns, doom(ns, "before"), TYPO)

    (running.rules_dir / "test.yaml").unlink()

    sim.wait_for("the reload", lambda: running.logs(event="policies reloaded"))
    diagnosed(ns, doom(ns, "after"), TYPO)
    sim.run(15)
    assert_left_alone(ns, "Job", "after")


def test_a_resources_status_follows_each_generation_and_an_invalid_one_keeps_the_last_good(sim, ns, network):
    running = sim.start()
    created = ns.create(policy([on(TYPO)], ns.name))
    assert readiness(ns, created)["status"] == "True"

    ns.patch("TriagePolicy", "test", {"spec": policy(BAD_REGEX, ns.name)["spec"]})

    assert "spec.rules[0].match.message" in readiness(ns, created, "Invalid")["message"]
    assert running.metric("triage_policy_valid", namespace=ns.name) == 0
    ended(ns, doom(ns), TYPO)
    assert len(network.seen(lambda each: writing(each) and each.resource == "triagepolicies")) == 2


def test_a_broken_resource_holds_its_own_team_alone_until_it_is_deleted(sim, ns):
    sim.start()
    other = sim.namespace("other")
    readiness(ns, ns.create(policy([on(TYPO)], None)))
    readiness(ns, ns.create(policy(BAD_REGEX, ns.name)), "Invalid")
    doom(ns)

    ended(other, doom(other), TYPO)

    assert "is invalid" in assert_one_event(ns, "doomed", "TriageHeld")["message"]
    assert_left_alone(ns, "Job", "doomed")
    ns.delete("TriagePolicy", "test")
    ended(ns, "doomed", TYPO, timeout=8)


def test_enormous_policies_hold_their_own_team_alone_and_further_ones_rewrite_no_status(sim, ns):
    sim.start()
    other, full = sim.namespace("other"), MOST_RULES_PER_NAMESPACE // 40
    first, *_ = [ns.create(policy([on(TYPO)] * 40, ns.name, name=f"big-{number}")) for number in range(full)]
    readiness(ns, first)
    ns.create(policy([on(TYPO)], ns.name, name="one-more"))
    readiness(ns, first, "TooManyRules")
    before = ns.get("TriagePolicy", "big-0")
    unread = ns.create(policy([on(TYPO)], ns.name, name="two-more"))
    readiness(ns, unread, "TooManyRules")
    assert ns.get("TriagePolicy", "two-more")["status"]["rules"] == 0

    readiness(other, other.create(policy([on(TYPO)], other.name)))
    ended(other, doom(other), TYPO)
    assert ns.get("TriagePolicy", "big-0") == before

    ns.delete("TriagePolicy", "big-1")
    readiness(ns, first)
    readiness(ns, unread)


def test_a_namespaces_labels_bring_it_into_a_policy_and_out_again(sim, ns):
    control = sim.namespace("control", {"triage": "on"})
    sim.start(policies=[policy([on(TYPO)], None, namespaceSelector={"matchLabels": {"triage": "on"}})])

    def is_passed_over(job):
        diagnosed(ns, doom(ns, job), TYPO)
        ended(control, doom(control, job), TYPO)
        assert_left_alone(ns, "Job", job)

    is_passed_over("before")
    ns.patch("Namespace", ns.name, {"metadata": {"labels": {"triage": "on"}}})
    ended(ns, "before", TYPO, timeout=8)
    ns.patch("Namespace", ns.name, {"metadata": {"labels": {"triage": None}}})
    is_passed_over("after")


def test_without_the_right_to_read_namespaces_only_a_selector_on_their_labels_holds_endings(sim, ns, network):
    network.forbid("namespaces")
    sim.start(on(TYPO))
    ended(ns, doom(ns), TYPO)

    spare = policy([on(TYPO, "Skip")], None, name="a-skip", namespaceSelector={"matchLabels": {"spare": "yes"}})
    readiness(ns, ns.create(spare))
    ns.create(w.job("held", w.invalid_image()))

    assert "cannot be read" in assert_one_event(ns, "held", "TriageHeld")["message"]
    assert_left_alone(ns, "Job", "held")
