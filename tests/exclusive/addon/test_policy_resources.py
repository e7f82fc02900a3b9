"""The CRDs on a real API server, with the controller as a local process."""

from contextlib import closing

import pytest

from testcluster import workloads
from testcluster.controller import policy
from testcluster.proxy import Proxy
from tests.chart import manual
from tests.chart.helm import ROOT, documents
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.exclusive.addon.tools import END_TYPOS, KubectlError, apply, install_crds, kubectl, readiness, remove_crds
from triage.policy.library import MOST_RULES_PER_NAMESPACE
from triage.policy.reading.limits import MAX_RULES

BAD_REGEX = [{"match": {"message": "(unclosed"}, "action": "Skip"}]


@pytest.fixture(scope="module", autouse=True)
def crds(no_crds):
    install_crds()


@pytest.fixture(autouse=True)
def no_cluster_policies(api):
    yield
    for each in api.list("ClusterTriagePolicy"):
        api.delete("ClusterTriagePolicy", each["metadata"]["name"])


def typo(ns, name="typo"):
    ns.create(workloads.job(name, workloads.invalid_image()))


def held(ns, job="typo"):
    [event] = ns.wait_for(f"Job {job} to be held", lambda: ns.events(job, reason="TriageHeld"))
    assert_left_alone(ns, "Job", job)
    return event["message"]


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ({"action": "FailJobs"}, "action"),
        ({"after": "5 minutes"}, "after"),
        ({"afterr": "5m"}, "afterr"),
        ({"match": {"categories": ["Config"]}}, "categories"),
        ({"match": {"containers": ["main"]}}, "match"),
        ({"match": {"exitCodes": {"operator": "Is", "values": [1]}}}, "operator"),
    ],
)
def test_kubectl_apply_refuses_a_mistake_by_name(rule, named):
    with pytest.raises(KubectlError, match=named):
        apply(policy([END_TYPOS[0] | rule], "default"), "--dry-run=server")


def test_the_example_files_are_valid_resources_as_they_are():
    examples = [each for path in (ROOT / "rules").rglob("*.yaml") for each in documents(path.read_text())]
    examples = [each for each in examples if each.get("kind", "").endswith("TriagePolicy")]
    assert examples
    for each in examples:
        each["metadata"].pop("namespace", None)
        assert "created" in apply(each, "--dry-run=server")


def test_kubectl_explain_describes_the_fields(api):
    def explained():
        try:
            return kubectl("explain", "triagepolicy.spec.rules")
        except KubectlError:  # the API server publishes a new schema a moment later
            return None

    assert "the first that matches decides" in " ".join(api.wait_for("kubectl explain", explained).split())


def test_status_follows_each_generation_and_an_invalid_one_keeps_the_last_good_in_force(api, ns, controller):
    running = controller()
    good = policy(END_TYPOS, ns.name)
    apply(good)
    assert readiness(api, good)["status"] == "True"
    header, row = (line.split() for line in kubectl("get", "triagepolicies", "-n", ns.name).splitlines())
    assert (header, row[:4]) == (["NAME", "MODE", "RULES", "READY", "AGE"], ["test", "Enforce", "1", "True"])

    apply(policy(BAD_REGEX, ns.name))
    ready = readiness(api, good, "Invalid")
    assert ready["status"] == "False"
    assert "spec.rules[0].match.message" in ready["message"]
    assert ns.get("TriagePolicy", "test")["status"]["observedGeneration"] == 2
    assert running.metric("triage_policy_valid", namespace=ns.name) == 0
    typo(ns)
    ended(ns, "typo", "InvalidImageName")

    apply(good)
    assert readiness(api, good)["observedGeneration"] == 3
    assert running.metric("triage_policy_valid", namespace=ns.name) == 1


def test_a_broken_policy_holds_its_own_team_alone_until_it_is_deleted(api, ns, new_namespace, controller):
    other = new_namespace()
    controller(namespaces=[ns, other])
    for each, reason in ((policy(END_TYPOS, None), "Valid"), (policy(BAD_REGEX, ns.name), "Invalid")):
        readiness(api, api.create(each), reason)
    typo(ns)
    typo(other)
    ended(other, "typo", "InvalidImageName")
    assert "is invalid" in held(ns)
    ns.delete("TriagePolicy", "test")
    ended(ns, "typo", "InvalidImageName")


def test_enormous_policies_hold_their_own_team_alone_and_further_ones_rewrite_no_status(
    api, ns, new_namespace, controller
):
    other = new_namespace()
    controller(namespaces=[ns, other])
    with pytest.raises(KubectlError, match="Too many"):
        apply(policy(END_TYPOS * (MAX_RULES + 1), ns.name))
    full = MOST_RULES_PER_NAMESPACE // 40
    first, *_ = [ns.create(policy(END_TYPOS * 40, ns.name, name=f"big-{n}")) for n in range(full)]
    readiness(api, first)
    ns.create(policy(END_TYPOS, ns.name, name="one-more"))
    before = readiness(api, first, "TooManyRules")
    unread = ns.create(policy(END_TYPOS, ns.name, name="two-more"))
    readiness(api, unread, "TooManyRules")
    assert ns.get("TriagePolicy", "two-more")["status"]["rules"] == 0  # it takes up no memory

    readiness(api, other.create(policy(END_TYPOS, other.name)))
    typo(other)
    ended(other, "typo", "InvalidImageName")
    assert readiness(api, first, "TooManyRules") == before

    ns.delete("TriagePolicy", "big-1")
    readiness(api, first)
    readiness(api, unread)


def test_a_namespaces_labels_bring_it_into_a_policy_and_out_again(api, ns, new_namespace, controller):
    [canary] = (documents(text)[0] for text in manual.examples(manual.page("rollout.md"), "yaml"))
    canary["spec"]["rules"][0]["after"] = "0s"
    labels = canary["spec"]["namespaceSelector"]["matchLabels"]
    control = new_namespace(labels=labels)
    controller(namespaces=[ns, control])
    readiness(api, api.create(canary))

    def is_passed_over(job):
        typo(ns, job)
        diagnosed(ns, job, "InvalidImageName")
        typo(control, job)
        ended(control, job, "InvalidImageName")
        assert_left_alone(ns, "Job", job)

    is_passed_over("before")
    api.patch("Namespace", ns.name, {"metadata": {"labels": labels}})
    ended(ns, "before", "InvalidImageName")
    api.patch("Namespace", ns.name, {"metadata": {"labels": dict.fromkeys(labels)}})
    is_passed_over("after")


def test_the_manuals_pause_holds_a_teams_endings_until_it_is_deleted(api, ns, controller):
    [pause] = (documents(text)[0] for text in manual.examples(manual.section("safety.md", "Pausing"), "yaml"))
    controller(END_TYPOS)
    apply(pause)
    assert "paused" in readiness(api, pause)["message"]
    typo(ns)
    assert "paused" in held(ns)
    api.delete("ClusterTriagePolicy", "pause")
    ended(ns, "typo", "InvalidImageName")


def test_the_crds_may_be_installed_after_a_namespaced_controller_has_started(api, ns, controller):
    remove_crds()
    controller(flags=["--namespaced", "--watch-timeout=4s"])
    install_crds()
    readiness(api, ns.create(policy(END_TYPOS, ns.name)))
    typo(ns)
    ended(ns, "typo", "InvalidImageName")


def test_a_skip_that_a_silent_watch_has_missed_still_protects(cluster, ns, controller, tmp_path):
    spare = {"match": {"selector": {"matchLabels": {"job-name": "spared"}}}, "action": "Skip"}
    with closing(Proxy(cluster, tmp_path)) as proxy:
        running = controller(END_TYPOS, flags=["--log-level=debug"], kubeconfig=proxy.kubeconfig)
        with proxy.stall(lambda request: request.watch and request.resource == "triagepolicies"):
            ns.create(policy([spare], ns.name, name="a-skip"))
            typo(ns, "spared")
            typo(ns, "control")
            ns.wait_for("an ending to be put off", lambda: "the watch has yet to say so" in running.output())
            diagnosed(ns, "spared", "InvalidImageName")

        ended(ns, "control", "InvalidImageName")
        assert_left_alone(ns, "Job", "spared")
