"""`triage explain` with policies in the cluster. Their CRDs are cluster-wide, so this cannot share a cluster."""

from pathlib import Path

import pytest

from testcluster import workloads as w
from testcluster.controller import policy
from tests.e2e.cli.users import entries, explain, reader, run, write_kubeconfig

CRDS = str(Path(__file__).parents[2] / "charts/pod-triage/crds")
WAITS = {"match": {"causes": ["Gated"]}, "action": "Report"}


@pytest.fixture
def _crds():
    for command in (["apply", "--server-side"], ["wait", "--for=condition=Established"]):
        result = run("kubectl", *command, "-f", CRDS)
        assert result.returncode == 0, result.stderr
    yield
    assert run("kubectl", "delete", "-f", CRDS).returncode == 0


@pytest.mark.usefixtures("_crds")
def test_the_clusters_policies_apply_as_far_as_the_user_may_read_them(cluster, api, new_namespace, tmp_path):
    ns = new_namespace(labels={"tier": "gold"})
    ns.create(w.pod("gated", w.healthy(), schedulingGates=[{"name": "example.com/queue"}]))
    api.wait_for("policies to be served", lambda: api.path("ClusterTriagePolicy"))
    api.create(policy([WAITS], None, name="gold", namespaceSelector={"matchLabels": {"tier": "gold"}}))
    assert entries("pod/gated", "-n", ns.name)[0]["rule"] == "gold/rule-1"

    ns.create(policy([WAITS], ns.name, name="team"))
    member = write_kubeconfig(tmp_path, cluster, ns, token=reader(ns, resources=["pods", "triagepolicies"]))
    result = explain("pod/gated", kubeconfig=member)
    assert "team/rule-1: Report" in result.stdout
    assert "You may not read clustertriagepolicies, so other rules may apply." in result.stderr
