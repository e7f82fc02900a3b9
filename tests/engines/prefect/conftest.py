"""A Prefect server on loopback."""

import pytest
import urllib3

from testcluster import linux
from testcluster.waiting import wait_for
from tests.engines.cases import RULES, Engine

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


@pytest.fixture(scope="session")
def prefect_api(tmp_path_factory):
    """The server's URL."""
    [port] = linux.free_ports(1)
    url = f"http://127.0.0.1:{port}/api"
    with Engine("prefect", tmp_path_factory.mktemp("prefect"), NO_TELEMETRY) as engine:
        # The background services would contend with requests for SQLite's lock, and those that lose get a 503.
        engine.start("server", "prefect", "server", "start", f"--port={port}", "--no-services", "--no-ui")
        wait_for(
            "Prefect's server",
            lambda: urllib3.request("GET", f"{url}/ready", retries=False, timeout=30).status == 200,
            timeout=300,  # it first makes its database, which took two minutes on a busy machine
            dump=lambda: engine.log("server"),
            tolerate=(urllib3.exceptions.HTTPError,),
        )
        yield url


@pytest.fixture
def prefect(controller, prefect_api, tmp_path):
    controller(RULES)
    with Engine("prefect", tmp_path, NO_TELEMETRY | {"PREFECT_API_URL": prefect_api}) as engine:
        yield engine
