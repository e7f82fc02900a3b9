"""The flags of `triage run` become the Settings that the other tests give the controller directly."""

from datetime import timedelta
from unittest import mock

import pytest
import structlog
from click.testing import CliRunner

from triage.cli.main import main
from triage.controller.settings import Settings


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", {}),
        ("--dry-run", {"dry_run": True}),
        ("-n a -n b --namespaced", {"namespaces": ("a", "b"), "namespaced": True}),
        ("--no-policy-resources", {"policy_resources": False}),
        ("--protected-namespace=a", {"protected_namespaces": ("a",)}),
        ("--protected-namespace=", {"protected_namespaces": ()}),
        ("--namespace-budget=6 --cluster-budget=7", {"namespace_budget": 6, "cluster_budget": 7}),
        ("--breaker-namespaces=0 --breaker-window=1m", {"breaker_namespaces": 0, "breaker_window": timedelta(0, 60)}),
        ("--requests-per-second=4 --watch-timeout=4s", {"requests_per_second": 4, "watch_timeout": timedelta(0, 4)}),
        ("--leader-elect --lease-duration=9s", {"leader_elect": True, "lease_duration": timedelta(0, 9)}),
    ],
)
def test_flags_reach_the_service(request, flags, settings):
    logging = structlog.get_config()
    request.addfinalizer(lambda: structlog.configure(**logging))

    with mock.patch("triage.controller.service.Service", autospec=True) as service:
        result = CliRunner().invoke(main, ["run", *flags.split()], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    assert service.call_args.args[0] == Settings(**settings)
