"""Fixtures for tests that run inside `python -m testcluster run`. See CONTRIBUTING.md."""

import os
from contextlib import suppress

import pytest

from testcluster.api import NotFoundError
from testcluster.cluster import Cluster
from testcluster.console import HarnessError
from testcluster.controller import Controller
from testcluster.crds import install_output_crds
from testcluster.namespace import Namespace
from testcluster.state import Mode
from tests.e2e.ordering import slow_first

CONTROLLERS = pytest.StashKey[list[Controller]]()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if workers := getattr(config, "workerinput", {}).get("workercount"):
        items[:] = slow_first(items, lambda item: item.get_closest_marker("slow"), workers)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the log of every controller that a failed test started."""
    report = yield
    if report.failed:
        for number, started in enumerate(item.stash.get(CONTROLLERS, []), 1):
            report.sections.append((f"triage run #{number}", started.output()[-20_000:]))
    return report


@pytest.fixture(scope="session", autouse=True)
def cluster():
    try:
        return Cluster.current()
    except HarnessError as error:
        problem = str(error)
    pytest.fail(problem, pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def _output_crds(cluster):
    install_output_crds(cluster.api)


def pytest_runtest_setup(item):
    """Skip a test whose node the cluster lacks, before any fixture, of whatever scope, is set up."""
    needs_spare = "spare_node" in item.fixturenames
    if not (needs_spare or item.get_closest_marker("real_node")):
        return
    with suppress(HarnessError):  # the `cluster` fixture reports it
        current = Cluster.current()
        if current.mode is not Mode.REAL:
            skip_for_lack_of("real node")
        if needs_spare and not current.spare_nodes:
            skip_for_lack_of("spare node (--nodes 2 or more)")


def skip_for_lack_of(node):
    if os.environ.get("TRIAGE_REQUIRE_NODE") == "1":
        pytest.fail(f"TRIAGE_REQUIRE_NODE=1, but this cluster has no {node}", pytrace=False)
    pytest.skip(f"needs a {node}")


@pytest.fixture(scope="session")
def api(cluster):
    return cluster.api


@pytest.fixture
def spare_node(cluster):
    """A node that this test alone may use and break. It is restored afterwards."""
    with cluster.borrow_spare_node() as borrowed:
        yield borrowed


@pytest.fixture
def new_namespace(api, request):
    """`new_namespace(prefix=None, labels=None)` makes a namespace that is deleted after the test."""
    if "spare_node" in request.fixturenames:
        # Borrowed first, the node is restored last, when no Job or controller of the test can use it any more.
        request.getfixturevalue("spare_node")
    created = []

    def create(prefix=None, labels=None):
        created.append(Namespace.fresh(api, prefix or request.node.name.removeprefix("test_"), labels))
        return created[-1]

    yield create
    for namespace in created:
        with suppress(NotFoundError):
            api.delete("Namespace", namespace.name)


@pytest.fixture
def ns(new_namespace):
    return new_namespace()


@pytest.fixture
def registry():
    from testcluster.registry import Registry  # few tests need an HTTP server

    with Registry() as running:
        yield running


@pytest.fixture
def controller(cluster, ns, tmp_path_factory, request):
    """Starts `triage run` with a policy named `test` for `ns`, or with none if `rules` is None.

    It watches `ns`, or else `namespaces`: names or Namespace objects, with `[]` for the whole cluster.
    """
    started = request.node.stash.setdefault(CONTROLLERS, [])

    def start(rules=None, mode="Enforce", flags=(), namespaces=None, *, wait=True, kubeconfig=None):
        watched = [getattr(each, "name", each) for each in ([ns] if namespaces is None else namespaces)]
        arguments = [*(f"--namespace={name}" for name in watched), *map(str, flags)]
        folder = tmp_path_factory.mktemp("controller")
        instance = Controller(folder, kubeconfig or cluster.kubeconfig, arguments, namespace=ns.name)
        instance.set_rules(rules, mode)
        started.append(instance)
        return instance.start(wait=wait)

    yield start
    for instance in started:
        if instance.running:
            instance.stop()
