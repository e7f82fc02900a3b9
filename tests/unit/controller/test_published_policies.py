"""The controller publishes what it applies, and `explain` plans with that."""

import json

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.outcomes import diagnosed, ended
from tests.unit.cli.dumping import explain
from tests.unit.simulation.kinds import SCOPE
from tests.unit.simulation.requests import asking
from triage.controller.scope_specs import MOST_POLICY_BYTES

LATER = {"name": "later", "match": {"causes": ["MissingSecret"]}, "action": "FailJob", "after": "10h"}
TYPO = {"name": "typo", "match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}
SCOPES = asking(resource="triagescopes")


@pytest.fixture
def installed(sim):
    sim.storage.install(SCOPE)


def stuck(ns):
    ns.create(w.job("train", w.missing_secret()))
    diagnosed(ns, "train", "MissingSecret")


def published(ns):
    [scope] = ns.wait_for("the scope", lambda: ns.list("TriageScope"))
    return scope["spec"]


def explained(sim, *args, namespace="ml"):
    """What a team member gets, who can read no policy resource."""
    sim.run(1)
    dump = json.loads(sim.dump())
    dump["items"] = [each for each in dump["items"] if not each["kind"].endswith("TriagePolicy")]
    result = explain(json.dumps(dump), "job/train", "-n", namespace, "-ojson", *args, now=sim.now.isoformat())
    [entry] = json.loads(result.stdout)
    return entry | {"stderr": result.stderr}


@pytest.mark.usefixtures("installed")
class TestInstalled:
    def test_explain_follows_the_mode_and_the_pause_and_names_the_time_of_the_ending(self, sim, ns):
        soon = LATER | {"after": "20m"}
        controller = sim.start(policies=[policy([soon], None, mode="Audit")], reload=True)
        stuck(ns)
        entry = explained(sim)
        assert (entry["rule"], entry["outcome"], entry["stderr"]) == ("test/later", "audit", "")

        controller.write_policy(policy([soon], None))
        ns.wait_for("the reload", lambda: explained(sim)["outcome"] == "end", 10)
        ns.create(policy([], None, name="stop", paused=True))
        assert (explained(sim)["outcome"], explained(sim)["note"]) == ("held", "policy stop is paused")
        ns.delete("ClusterTriagePolicy", "stop")
        act_at = explained(sim)["actAt"]
        sim.run(1100)
        assert explained(sim)["actAt"] == act_at
        assert ended(ns, "train", "MissingSecret")["time"][:16] == act_at[:16]

    def test_a_team_sees_nothing_of_another_and_a_new_label_selects_other_policies(self, sim, ns):
        selector = {"matchExpressions": [{"key": "team", "operator": "In", "values": ["gold", "unannounced"]}]}
        gold = policy([LATER], None, name="gold", namespaceSelector=selector)
        gold["metadata"]["annotations"] = {"author": "unannounced"}
        other = sim.namespace("etl")
        sim.start(policies=[gold, policy([LATER], "etl", name="unannounced")])
        stuck(ns)
        assert published(ns)["policies"] == []
        assert explained(sim)["outcome"] == "none"

        ns.patch("Namespace", "ml", {"metadata": {"labels": {"team": "gold"}}})
        assert explained(sim)["rule"] == "gold/later"
        assert "unannounced" not in json.dumps(published(ns))
        assert other.list("TriageScope") == []

    def test_a_policy_that_turns_invalid_is_published_in_its_last_good_version(self, sim, ns):
        sim.start()
        ns.create(policy([LATER], "ml"))
        stuck(ns)
        ns.patch("TriagePolicy", "test", {"spec": {"rules": [LATER | {"match": {"message": "("}}]}})
        assert explained(sim)["outcome"] == "end"
        ns.create(policy([LATER | {"match": {"message": "("}}], "ml", name="new"))
        assert "ml/new is invalid" in explained(sim)["note"]

    @pytest.mark.parametrize(("name", "protected", "outcome"), [("ml", "ml", "protected"), ("kube-system", "", "end")])
    def test_the_protected_namespaces_are_the_controllers(self, sim, name, protected, outcome):
        sim.start(LATER, protected_namespaces=(protected,))
        sim.namespace(name).create(w.job("train", w.missing_secret()))
        published(sim.namespace(name))
        assert explained(sim, namespace=name)["outcome"] == outcome

    def test_the_namespaced_mode_publishes_its_hold_for_labels_that_it_cannot_read(self, sim, ns):
        selecting = policy([LATER], None, name="gold", namespaceSelector={"matchLabels": {"team": "gold"}})
        sim.start(LATER, policies=[selecting], namespaced=True, namespaces=("ml",))
        stuck(ns)
        assert explained(sim)["outcome"] == "held"

    def test_it_is_renewed_rarely_and_only_while_there_is_a_fault(self, sim, ns, network):
        sim.start(LATER)
        stuck(ns)
        published(ns)
        network.requests.clear()
        ns.create(w.job("second", w.missing_secret()))
        ns.create(policy([LATER], "default"))
        sim.run(3600)
        assert len(network.seen(SCOPES)) == 6
        assert explained(sim)["outcome"] == "end"

        for name in ("train", "second"):
            ns.delete("Job", name)
        sim.run(600)
        network.requests.clear()
        sim.run(3600)
        assert network.seen(SCOPES) == []
        stuck(ns)
        assert explained(sim)["outcome"] == "end"

    def test_after_a_change_to_a_dry_run_nothing_is_written_and_explain_soon_claims_no_ending(self, sim, ns, network):
        controller = sim.start(LATER)
        stuck(ns)
        published(ns)
        controller.restart(dry_run=True)
        network.requests.clear()
        sim.run(900)
        entry = explained(sim)
        assert (entry["outcome"], network.seen(SCOPES)) == ("none", [])
        assert "last published its policies for namespace ml" in entry["stderr"]

    def test_only_the_leader_writes_and_the_next_one_publishes_its_own(self, sim, ns, network):
        first = sim.start(LATER, leader_elect=True)
        sim.run(5)
        sim.start(LATER | {"name": "newer"}, leader_elect=True)
        stuck(ns)
        assert explained(sim)["rule"] == "test/later"
        assert {each.sender for each in network.seen(SCOPES)} == {first}
        first.stop()
        ns.wait_for("the new leader's rules", lambda: explained(sim)["rule"] == "test/newer", 60)

    def test_a_missing_right_costs_one_line_and_one_request_for_each_renewal(self, sim, ns, network):
        with network.forbid("triagescopes"):
            controller = sim.start(LATER)
            stuck(ns)
            sim.run(3000)
            assert len(network.seen(SCOPES)) == 6
        assert len(controller.logs(event="policies are not published")) == 1
        assert controller.metric("triage_api_errors_total") == 0
        assert published(ns)["policies"]

    def test_a_failed_write_is_tried_again_and_one_that_hangs_delays_no_other(self, sim, ns, network):
        network.delay(lambda each: SCOPES(each) and each.namespace == "slow", 1000)
        network.answer(lambda each: SCOPES(each) and each.namespace == "ml", 500, times=2)
        sim.start(LATER)
        for each in (sim.namespace("slow"), ns):
            stuck(each)
        assert ns.wait_for("the scope", lambda: ns.list("TriageScope"), 10)

    def test_a_change_in_many_namespaces_takes_a_fifth_of_the_requests_and_delays_no_ending(self, sim, ns, network):
        sim.start(TYPO, requests_per_second=10)
        many = [sim.namespace(f"team-{number}") for number in range(60)]
        for each in many:
            each.create(w.pod("waiting", w.missing_secret()))
        for each in many:
            published(each)
        sim.run(30)
        network.requests.clear()
        began = sim.now
        ns.create(policy([LATER], None, name="more"))
        ns.create(w.job("typo", w.invalid_image()))
        ended(ns, "typo", "InvalidImageName")
        seconds = (sim.now - began).total_seconds()
        assert seconds < 10
        assert 0 < len(network.seen(SCOPES)) <= 2 * (seconds + 2) + 1
        ns.wait_for("every scope", lambda: all(len(published(each)["policies"]) == 2 for each in many), 40)

    def test_a_teams_large_policies_are_left_out_before_the_clusters(self, sim, ns):
        wordy = [{"match": {"causes": ["Gated"]}, "action": "Report", "hint": "h" * 500}] * 70
        sim.start(LATER, policies=[policy(wordy, "ml", name=name) for name in "abc"])
        stuck(ns)
        assert len("".join(published(ns)["policies"])) <= MOST_POLICY_BYTES
        entry = explained(sim)
        assert entry["rule"] == "test/later"
        assert "no room to publish 2 policies" in entry["stderr"]


def test_without_the_crd_nothing_is_written_until_it_is_installed(sim, ns, network):
    controller = sim.start(LATER)
    stuck(ns)
    sim.run(3000)
    assert network.seen(SCOPES) == []
    assert len(controller.logs(event="policies are not published")) == 1
    sim.storage.install(SCOPE)
    assert ns.wait_for("the scope", lambda: ns.list("TriageScope"), 700)
