"""Fixtures for this folder. Its tests share the JobSet CRD across workers."""

import fcntl

import pytest

from tests.chart.helm import only, render
from tests.e2e.cli.users import RBAC, write_kubeconfig
from tests.e2e.workloads import job_sets


@pytest.fixture
def crd_lock(cluster):
    """A file that every worker can lock: shared to use the CRD, exclusive to remove it."""
    with cluster.kubeconfig.open() as file:
        yield file


@pytest.fixture
def job_set_crd(api, crd_lock):
    fcntl.flock(crd_lock, fcntl.LOCK_SH)
    job_sets.install_crd(api)


@pytest.fixture
def no_job_set_crd(api, crd_lock):
    fcntl.flock(crd_lock, fcntl.LOCK_EX)
    job_sets.remove_crd(api)


@pytest.fixture
def with_charts_rights(cluster, ns, controller, tmp_path):
    """Starts a controller in the namespace, with only the rights that the chart gives it for these values."""

    def start(rules, kinds, **values):
        role = only(render(namespaced=True, workloadKinds=kinds, **values), "Role", "pod-triage")
        metadata = {"metadata": {"name": "triage"}}
        ns.create(role | metadata)
        subjects = [{"kind": "ServiceAccount", "name": "triage"}]
        binding = {"roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "triage"}, "subjects": subjects}
        ns.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding"} | metadata | binding)
        ns.create({"apiVersion": "v1", "kind": "ServiceAccount"} | metadata)
        kubeconfig = write_kubeconfig(tmp_path, cluster, ns, token=ns.token("triage"))
        flags = ["--namespaced", *(f"--enable-kind={kind}" for kind in kinds)]
        return controller(rules, flags=flags, kubeconfig=kubeconfig)

    return start
