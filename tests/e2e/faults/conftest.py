"""Fixtures for tests that put a faulty proxy between the controller and the API server."""

from contextlib import ExitStack, closing

import pytest

from testcluster.proxy import Proxy
from tests.e2e.faults.checks import RULES


@pytest.fixture
def new_proxy(cluster, tmp_path_factory):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Proxy(cluster, tmp_path_factory.mktemp("proxy"))))


@pytest.fixture
def proxy(new_proxy):
    return new_proxy()


@pytest.fixture
def proxied(proxy, controller):
    """Starts a controller behind `proxy`. By default it fails the Jobs that have an invalid image name."""

    def start(*flags, rules=RULES, **options):
        return controller(rules, flags=flags, kubeconfig=proxy.kubeconfig, **options)

    return start
