"""Fixtures that submit Spark applications to the test's namespace."""

import fcntl

import pytest

from tests.engines.spark.submission import Installation, Submission

APPLICATIONS_AT_ONCE = 2  # each is three JVMs or more


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    return Installation.prepare(tmp_path_factory.mktemp("application"))


@pytest.fixture(autouse=True)
def _take_turns(tmp_path_factory, worker_id):
    """Limits how many applications run at once, however many workers pytest has."""
    slot = 0 if worker_id == "master" else int(worker_id.removeprefix("gw")) % APPLICATIONS_AT_ONCE
    with (tmp_path_factory.getbasetemp().parent / f"spark-{slot}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture
def submit(installation, cluster, ns, tmp_path_factory):
    """`submit(*steps, settings={})` starts spark-submit. A failed test shows its log and the driver's."""
    allow_the_driver(ns)
    started = []

    def start(*steps, settings=None):
        started.append(Submission(installation, cluster, ns, tmp_path_factory.mktemp("spark"), steps, settings or {}))
        return started[-1]

    yield start
    for submission in started:
        submission.kill()
        print("spark-submit:", submission.log()[-10_000:], sep="\n")
        print("the driver:", submission.driver_log()[-20_000:], sep="\n")


def allow_the_driver(ns):
    """Let the namespace's default ServiceAccount manage what a driver makes."""
    group = "rbac.authorization.k8s.io"
    common = {"apiVersion": f"{group}/v1", "metadata": {"name": "spark"}}
    rule = {
        "apiGroups": [""],
        "resources": ["pods", "configmaps", "services", "persistentvolumeclaims"],
        "verbs": ["get", "list", "watch", "create", "patch", "update", "delete", "deletecollection"],
    }
    binding = {
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "spark"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": ns.name}],
    }
    ns.create(common | {"kind": "Role", "rules": [rule]})
    ns.create(common | {"kind": "RoleBinding"} | binding)
