"""The image and the chart on the real node, under the chart's own ServiceAccount."""

import json
import re
import time
from pathlib import Path

import pytest

from testcluster import workloads
from testcluster.api import condition, container_status
from testcluster.controller import policy
from tests.chart import manual
from tests.chart.helm import CHART, ROOT, documents, helm
from tests.e2e.cli.users import explain, reader, write_kubeconfig
from tests.e2e.outcomes import assert_left_alone, diagnosed, ended, only_pod, verdict
from tests.e2e.workloads import job_sets
from tests.exclusive.addon import optional_rights
from tests.exclusive.addon.tools import (
    END_TYPOS,
    NAME,
    KubectlError,
    apply,
    assert_never_forbidden,
    install_crds,
    kubectl,
    readiness,
    remove_crds,
)

pytestmark = pytest.mark.real_node

END_BY_MESSAGE = [{"match": {"causes": ["InvalidImageName"], "message": r"Trainer:v\d"}, "action": "FailJob"}]
NATIVE_MODULES = ["re2/_re2", "uvloop/loop", "msgspec/_core", "yaml/_yaml", "aiohttp/_http_parser"]


def restricted(spec):
    context = {"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for each in spec["containers"]:
        each["securityContext"] = context | {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    return spec


def deployment(name, spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec | {"restartPolicy": "Always"}}
    body = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body}


def incarnations(pods):
    return {(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"]) for pod in pods}


class TestClusterWide:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def notes(cls, release):
        return release.deploy("install")

    def test_a_new_install_only_audits(self, release, notes, ns):
        assert "AUDIT" in notes
        assert [pod["spec"]["serviceAccountName"] for pod in release.pods()] == [NAME, NAME]
        ns.create(workloads.job("typo", workloads.invalid_image()))
        ns.wait_for("the audit", lambda: ns.events("typo", reason="TriageAudit"))
        assert_left_alone(ns, "Job", "typo")

    def test_the_image_has_bytecode_and_no_root_writable_disk_build_tool_or_secret(self, release):
        script = """
import importlib.util as u, json, os, pathlib, sys
sources = pathlib.Path(sys.prefix, "lib").rglob("*.py")
print(json.dumps({
    "user": os.getuid(),
    "writable": not os.statvfs("/").f_flag & os.ST_RDONLY,
    "uncompiled": [str(each) for each in sources if not os.path.exists(u.cache_from_source(each))],
    "left": [each for each in ("/src", "/opt/tools", "/run/secrets/ca", "/run/secrets/pip") if os.path.exists(each)],
}))"""
        pod = release.leader()["metadata"]["name"]
        found = kubectl("exec", "-n", release.ns.name, pod, "--", "python3", "-c", script)
        assert json.loads(found) == {"user": 65532, "writable": False, "uncompiled": [], "left": []}

    def test_a_rule_with_a_message_ends_a_job_and_every_replica_runs_native_code(self, api, cluster, release, ns):
        before = incarnations(release.pods())
        readiness(api, ns.create(policy(END_BY_MESSAGE, ns.name)))
        ns.create(workloads.job("other", workloads.invalid_image("localhost/Other:v1")))
        diagnosed(ns, "other", "InvalidImageName")
        ns.create(workloads.job("typo", workloads.invalid_image("localhost/Trainer:v1")))
        assert ended(ns, "typo", "InvalidImageName")["rule"] == "test/rule-1"
        assert_left_alone(ns, "Job", "other")

        assert incarnations(release.pods()) == before
        for pod in release.pods():
            loaded = Path(f"/proc/{cluster.container_pid(pod, NAME)}/maps").read_text()
            assert [module for module in NATIVE_MODULES if f"/site-packages/{module}." not in loaded] == []

    def test_the_image_explains_a_yaml_dump_with_libyaml(self, release, ns):
        ns.create(workloads.job("typo", workloads.invalid_image()))
        diagnosed(ns, "typo", "InvalidImageName")
        dump = kubectl("get", "pods,jobs,events", "-n", ns.name, "--output=yaml")
        inside = ["exec", "--stdin", "-n", release.ns.name, release.leader()["metadata"]["name"], "--"]
        assert "InvalidImageName" in kubectl(*inside, "triage", "explain", "job/typo", "--filename=-", stdin=dump)
        # Without libyaml a dump is still read, but far more slowly.
        assert kubectl(*inside, "python3", "-c", "import yaml; print(yaml.__with_libyaml__)", stdin="") == "True\n"

    def test_a_namespaces_admin_manages_its_policies_and_no_others(self, ns, new_namespace):
        for role in ("admin", "view"):
            kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user=team-{role}", "-n", ns.name)
        ns.wait_for(
            "the binding",
            lambda: "triagepolicies" in kubectl("auth", "can-i", "--list", "-n", ns.name, "--as=team-view"),
        )
        apply(policy(END_TYPOS, ns.name), "--as=team-admin")
        assert "test" in kubectl("get", "triagepolicies", "-n", ns.name, "--as=team-view")
        for user, namespace in (("view", ns.name), ("admin", new_namespace().name), ("admin", None)):
            with pytest.raises(KubectlError, match="Forbidden"):
                apply(policy(END_TYPOS, namespace, name="other"), f"--as=team-{user}")

    @pytest.mark.parametrize("resource", ["triagerecords", "triagescopes"])
    def test_a_team_reads_what_the_controller_writes_and_cannot_write_it(self, ns, new_namespace, resource):
        for role in ("admin", "view"):
            kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user=team-{role}", "-n", ns.name)

        def can(role, verb, namespace=ns.name):
            attributes = {"namespace": namespace, "verb": verb, "group": "podtriage.io", "resource": resource}
            review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
            spec = {"user": f"team-{role}", "resourceAttributes": attributes}
            return ns.api.create(review | {"spec": spec})["status"]["allowed"]

        ns.wait_for("the bindings", lambda: can("view", "list") and can("admin", "list"))
        assert not any(can("admin", verb) for verb in ("create", "update", "patch", "delete", "deletecollection"))
        assert not can("admin", "list", new_namespace().name)

    def test_its_rights_suffice_for_pods_jobs_claims_and_owners(self, api, release, ns):
        rules = [
            {"match": {"ownerKinds": ["Deployment"]}, "action": "Report"},
            {"match": {"causes": ["InvalidImageName"]}, "action": "FailPod"},
            {"match": {"causes": ["MissingVolumeClaim", "ExitCode"]}, "action": "FailJob", "after": "0s"},
        ]
        readiness(api, ns.create(policy(rules, ns.name)))
        claim = {"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}
        ns.create(workloads.job("claim", workloads.succeeds() | {"volumes": [claim]}))
        ns.create(workloads.job("deleted", workloads.invalid_image(), backoffLimit=0))
        ns.create(workloads.pod("bare", workloads.invalid_image()))
        ns.create(deployment("served", workloads.invalid_image()))
        ns.create(workloads.cron_job("nightly", workloads.exits(3), suspend=True))
        kubectl("create", "job", "scheduled", "--from=cronjob/nightly", "-n", ns.name)

        ended(ns, "claim", "MissingVolumeClaim")
        ended(ns, "scheduled", "ExitCode")
        ns.wait_for_condition("Job", "deleted", "Failed")
        assert verdict(ns.wait_for_phase("bare", "Failed"))["cause"] == "InvalidImageName"
        ns.wait_for("an Event on the Deployment", lambda: ns.events("served", reason="TriageReport"))
        assert_never_forbidden(release)

    def test_its_rights_suffice_for_a_job_set(self, api, release, ns, request):
        job_sets.install_crd(api)
        request.addfinalizer(lambda: job_sets.remove_crd(api))
        readiness(api, ns.create(policy([END_TYPOS[0] | {"action": "FailJobSet"}], ns.name)))
        job_sets.add_child(ns, job_sets.create(ns, "train"), workloads.invalid_image())
        ns.wait_for_condition("JobSet", "train", "Failed")
        assert verdict(ns.get("JobSet", "train"))["action"] == "FailJobSet"
        assert_never_forbidden(release)

    def test_by_default_it_tells_of_a_retry_a_suspension_and_a_suspect_node_and_acts_on_none(
        self, api, release, ns, new_namespace, spare_node
    ):
        spare_node.break_network()
        optional_rights.make_suspect(spare_node, ns, new_namespace())
        optional_rights.call_for_both_actions(ns, spare_node)

        optional_rights.wait_until_suspect(release, spare_node)
        for job in ("retry", "suspend"):
            optional_rights.assert_only_reported(ns, job)
        assert optional_rights.quarantined(api) == {}
        assert optional_rights.granted(release, ns) == set()
        assert_never_forbidden(release)

    def test_values_change_the_rules_with_no_restart_and_a_broken_file_holds_one_team(self, release, ns, new_namespace):
        broken, spared = new_namespace(), new_namespace()
        before = incarnations(release.pods())
        skip = policy([END_BY_MESSAGE[0] | {"action": "Skip"}], spared.name)
        files = {broken.name: {"rules": "{{ not yaml"}, spared.name: {"rules": json.dumps(skip)}}
        for each in (broken, spared, ns):
            each.create(workloads.job("typo", workloads.invalid_image()))
            diagnosed(each, "typo", "InvalidImageName")

        release.deploy("upgrade", defaultPolicy={"mode": "Enforce"}, namespaceRules=files, paused=True)
        release.refresh_volumes()
        ns.wait_for("the pause", lambda: ns.events("typo", reason="TriageHeld"), timeout=180)
        assert_left_alone(ns, "Job", "typo")

        release.deploy("upgrade", defaultPolicy={"mode": "Enforce"}, namespaceRules=files)
        release.refresh_volumes()
        assert ended(ns, "typo", "InvalidImageName")["rule"] == "default/invalid-image-name"
        assert incarnations(release.pods()) == before

        # New pods must start in spite of the broken file.
        release.deploy("upgrade", defaultPolicy={"mode": "Enforce"}, namespaceRules=files, logLevel="debug")
        ns.create(workloads.job("next", workloads.invalid_image()))
        ended(ns, "next", "InvalidImageName")
        for each in (broken, spared):
            assert_left_alone(each, "Job", "typo")

    def test_an_applied_policy_ends_a_job_and_the_standby_ends_the_next_within_20s_of_a_kill(
        self, api, cluster, release, ns
    ):
        rules = policy(END_TYPOS, ns.name, name="team")
        apply(rules)
        readiness(api, rules)
        ns.create(workloads.job("first", workloads.invalid_image()))
        assert ended(ns, "first", "InvalidImageName")["rule"] == "team/rule-1"

        leader = release.leader()
        [standby] = [pod for pod in release.pods() if pod["metadata"]["uid"] != leader["metadata"]["uid"]]
        cluster.kill_container(leader, NAME)
        killed = time.monotonic()
        ns.create(workloads.job("second", workloads.invalid_image()))
        ns.wait_for("the verdict", lambda: verdict(ns.get("Job", "second")))
        seconds = time.monotonic() - killed
        print(f"the standby ended the next Job {seconds:.1f}s after the kill")
        ended(ns, "second", "InvalidImageName")
        assert (
            f'triage_workloads_ended_total{{category="ConfigIssue",cause="InvalidImageName",namespace="{ns.name}"}} 1'
            in release.metrics(standby)
        )
        assert seconds <= 20


class TestTelling:
    def test_the_charts_rights_keep_records_and_no_log_shows_the_mounted_webhook(self, release, ns):
        # Nothing listens on this port of the pod's own loopback, so every try fails and is logged.
        release.ns.create(workloads.secret("chat", {"url": "http://127.0.0.1:9/hooks/s3cr3t\n"}))
        values = {"defaultPolicy": {"mode": "Enforce"}, "notices": {"webhookSecret": {"name": "chat"}}}
        release.deploy("install", replicas=1, recordRetention="5s", **values)
        ns.create(workloads.job("typo", workloads.invalid_image()))

        ns.wait_for("the record", lambda: ns.list("TriageRecord"))
        ns.wait_for("the record to expire", lambda: not ns.list("TriageRecord"))
        leader = release.leader()
        ns.wait_for("a failed notice", lambda: "cannot send notices" in release.ns.logs(leader))
        assert "s3cr3t" not in release.ns.logs(leader) + release.metrics(leader) + json.dumps(leader)


class TestExplain:
    def test_a_viewer_sees_the_default_policy_in_audit_then_enforced_then_paused(self, cluster, release, ns, tmp_path):
        release.deploy("install", replicas=1)
        viewer = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns))
        ns.create(workloads.job("train", workloads.missing_secret()))

        def shown(words):
            result = explain("job/train", kubeconfig=viewer)
            return f"default/broken-config: {words}" in result.stdout and result.stderr == ""

        ns.wait_for("Audit", lambda: shown("Audit only"))
        release.deploy("upgrade", replicas=1, defaultPolicy={"mode": "Enforce"})
        release.refresh_volumes()
        ns.wait_for("Enforce", lambda: shown("FailJob, not before"), timeout=180)
        apply(policy([], None, name="stop", paused=True))
        ns.wait_for("the pause", lambda: shown("nothing is ended while FailJob is held: policy stop is paused"))
        kubectl("delete", "clustertriagepolicy", "stop")
        assert_never_forbidden(release)


class TestLifecycle:
    def test_upgrading_and_uninstalling_leave_workloads_and_policies_alone(self, api, release, ns):
        watching = {"watchNamespaces": [ns.name], "defaultPolicy": {"mode": "Enforce"}}
        release.deploy("install", **watching)
        readiness(api, ns.create(policy(END_TYPOS, ns.name)))
        ns.create(workloads.job("healthy", workloads.healthy()))
        ns.create(workloads.job("waiting", workloads.missing_secret()))
        ns.wait_for_phase(only_pod(ns, "healthy")["metadata"]["name"], "Running")
        diagnosed(ns, "waiting", "MissingSecret")
        assert_never_forbidden(release)

        def state():
            return {
                pod["metadata"]["uid"]: (
                    pod["spec"],
                    container_status(pod)["state"],
                    condition(pod, "podtriage.io/Diagnosed"),
                )
                for pod in ns.pods()
            }

        before, controllers = state(), incarnations(release.pods())
        install_crds()
        release.deploy("upgrade", **watching, requestsPerSecond=40)
        assert not incarnations(release.pods()) & controllers
        ns.create(workloads.job("control", workloads.invalid_image()))
        ended(ns, "control", "InvalidImageName")
        release.uninstall()

        assert before.items() <= state().items()
        for job in ("healthy", "waiting"):
            assert_left_alone(ns, "Job", job)
        assert ns.find("TriagePolicy", "test")
        assert not api.list("ClusterRole", labels=f"app.kubernetes.io/instance={NAME}")


class TestNamespaced:
    def test_roles_alone_end_a_job_in_the_releases_own_namespace_with_no_crds(self, api, release):
        remove_crds()
        release.deploy("install", "--skip-crds", namespaced=True, replicas=1, defaultPolicy={"mode": "Enforce"})
        assert not api.list("ClusterRoleBinding", labels=f"app.kubernetes.io/instance={NAME}")
        release.ns.create(workloads.job("typo", restricted(workloads.invalid_image())))
        ended(release.ns, "typo", "InvalidImageName")
        assert_never_forbidden(release)


def test_the_manuals_sidecar_ends_a_job_beside_another_operator(image, new_namespace):
    ns = new_namespace(labels={"pod-security.kubernetes.io/enforce": "restricted"})
    text = manual.section("installing.md", "As a sidecar")
    roles = ["--show-only=templates/rbac.yaml", "--set", re.search(r"--set (\S+)", text)[1]]
    kubectl("apply", "--filename=-", stdin=helm("template", NAME, CHART, "-n", ns.name, *roles))
    kubectl("create", "configmap", "pod-triage-rules", f"--from-file={ROOT / 'rules/default.yaml'}", "-n", ns.name)
    kubectl("create", "serviceaccount", "my-operator", "-n", ns.name)

    [added] = documents(manual.examples(text, "yaml")[0])
    spec = restricted(workloads.healthy()) | {"serviceAccountName": "my-operator", "volumes": added["volumes"]}
    spec["containers"] += [each | {"image": image} for each in added["containers"]]
    ns.create(deployment("operator", spec))
    ns.create(workloads.job("typo", restricted(workloads.invalid_image())))
    ended(ns, "typo", "InvalidImageName")
    [operator] = ns.list("Pod", labels="app=operator")
    assert condition(operator, "Ready")
    ns.delete("Deployment", "operator")
