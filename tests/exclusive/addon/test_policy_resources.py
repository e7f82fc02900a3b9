"""The CRDs on a real API server, with the controller as a local process."""

import json
import os

import pytest

from testcluster import workloads
from testcluster.controller import policy
from tests.chart import manual
from tests.chart.helm import ROOT, documents
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended
from tests.exclusive.addon.tools import END_TYPOS, KubectlError, apply, install_crds, kubectl, readiness, remove_crds
from triage.policy.reading import read_text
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
        ({"match": {"images": ["a"], "minRequests": {"cpu": 1}, "priorityClasses": ["a"]}}, "at least one of"),
        ({"match": {"causes": ["Evicted"], "minRequests": {"memory": "64GB"}}}, "minRequests.memory"),
        ({"match": {"causes": ["Evicted"], "minRequests": {"cpu": 0}}}, "minRequests.cpu"),
        ({"retries": 2}, "only for the action Retry"),
        ({"action": "Retry", "retries": 0}, "retries"),
        ({"action": "Retry", "retries": 100}, "retries"),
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


def test_amounts_images_and_retries_come_back_from_the_api_server_as_they_were_written(ns):
    amounts = {"nvidia.com/gpu": 8, "cpu": 0.5, "memory": "64Gi", "ephemeral-storage": 10**12}
    match = {"causes": ["SandboxFailed"], "minRequests": amounts, "images": ["^a", "b$"], "priorityClasses": ["high"]}
    written = policy([{"match": match, "action": "Retry", "retries": 99}], ns.name)
    apply(written)

    stored, original = (read_text(json.dumps(each), "a") for each in (ns.get("TriagePolicy", "test"), written))

    assert stored.policies == original.policies != ()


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


def test_without_re2_a_policy_with_a_message_says_why_it_is_invalid_and_other_teams_go_on(
    api, ns, new_namespace, controller, tmp_path, monkeypatch
):
    (tmp_path / "re2.py").write_text("raise ImportError('libstdc++.so.6: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    other = new_namespace()
    before_start = ns.create(policy([{"match": {"message": "Trainer"}, "action": "Skip"}], ns.name, name="skip"))
    other.create(policy(END_TYPOS, other.name))
    running = controller(END_TYPOS, namespaces=[ns, other])

    reason = "cannot load the library google-re2 (libstdc++.so.6"
    assert reason in readiness(api, before_start, "Invalid")["message"]
    assert reason in running.logs(event="invalid policy")[0]["error"]
    typo(ns)
    assert "is invalid" in held(ns)
    typo(other)
    ended(other, "typo", "InvalidImageName")


def test_kubectl_apply_refuses_a_policy_with_too_many_rules():
    with pytest.raises(KubectlError, match="Too many"):
        apply(policy(END_TYPOS * (MAX_RULES + 1), "default"), "--dry-run=server")


def test_a_namespaces_labels_bring_it_into_a_policy_and_out_again(api, ns, new_namespace, controller):
    [canary] = (documents(text)[0] for text in manual.examples(manual.page("rollout.md"), "yaml"))
    canary["spec"]["rules"][0] |= {"warnAfter": "0s", "after": "1s"}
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
