"""`triage run`."""

import gc
import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import click

from triage.cli.diagnosis_options import with_diagnosis_options
from triage.cli.durations import duration_type
from triage.cli.notice_options import with_notice_options
from triage.cli.workload_kinds import with_workload_kinds
from triage.controller.settings import Settings
from triage.durations import format_duration

_DEFAULTS = Settings()
_LOG_LEVELS = ["debug", "info", "warning", "error"]


def _address(_: click.Context, __: click.Parameter, value: str) -> tuple[str, int]:
    host, colon, port = value.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise click.BadParameter(f"{value!r} is not HOST:PORT, such as 127.0.0.1:8080, or :8080 for every address")
    return host.removeprefix("[").removesuffix("]"), int(port)


def _namespaces(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    for value in values:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", value):
            raise click.BadParameter(f"{value!r} is not a namespace's name; repeat the option to give several")
    return tuple(dict.fromkeys(values))


def _protected(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...] | None:
    return _namespaces(ctx, param, tuple(filter(None, values))) if values else None


def _setting(flag: str, type_: Any, text: str, metavar: str = "N") -> Callable[..., Any]:
    default = getattr(_DEFAULTS, flag.removeprefix("--").replace("-", "_"))
    if isinstance(default, timedelta):
        default, metavar = format_duration(default), "DURATION"
    return click.option(flag, type=type_, default=default, show_default=True, metavar=metavar, help=text)


@click.command()
@click.option(
    "--rules", type=click.Path(path_type=Path), multiple=True, help="A policy file or folder, reloaded on change."
)
@click.option(
    "--namespace", "-n", "namespaces", multiple=True, callback=_namespaces, metavar="NS", help="Watch only these."
)
@click.option(
    "--allow-invalid-rules", is_flag=True, help="Start even if a policy file is invalid, and hold endings in its scope."
)
@with_workload_kinds
@with_diagnosis_options
@click.option("--dry-run", is_flag=True, help="Log and count what would be done, and write nothing to workloads.")
@click.option("--retry/--no-retry", default=True, help="With --no-retry, a rule that asks for Retry only reports.")
@click.option("--suspend/--no-suspend", default=True, help="The same for Suspend.")
@click.option(
    "--listen",
    default="{}:{}".format(*_DEFAULTS.listen),
    show_default=True,
    callback=_address,
    metavar="HOST:PORT",
    help="Where to serve /metrics, /healthz and /readyz.",
)
@click.option("--kubeconfig", metavar="FILE", help="As for kubectl.")
@click.option("--context", metavar="NAME", help="As for kubectl.")
@click.option("--namespaced", is_flag=True, help="Need only a Role: read no Namespace or ClusterTriagePolicy.")
@click.option("--policy-resources/--no-policy-resources", default=True, help="Read policies from the cluster too.")
@click.option(
    "--protected-namespace",
    "protected_namespaces",
    multiple=True,
    callback=_protected,
    metavar="NS",
    help="End nothing here. Replaces the default, kube-system and the controller's own; '' protects none.",
)
@click.option("--leader-elect", is_flag=True, help="Write only while holding a Lease, so that replicas can stand by.")
@_setting("--lease-name", click.STRING, "The Lease's name.", "NAME")
@click.option("--lease-namespace", metavar="NS", help="The Lease's namespace, by default the controller's own.")
@_setting("--lease-duration", duration_type(at_least="3s"), "How long a standby waits for a silent leader.")
@_setting("--namespace-budget", click.IntRange(0), "Workloads ended per minute in one namespace; 0 for no limit.")
@_setting("--cluster-budget", click.IntRange(0), "Workloads ended per minute in all; 0 for no limit.")
@_setting("--breaker-namespaces", click.IntRange(0), "Hold a cause that appears in this many namespaces; 0 for never.")
@_setting("--breaker-window", duration_type(at_least="1s"), "How close together it must appear in them.")
@click.option("--quarantine-nodes", is_flag=True, help="Taint suspect nodes, so that no new pod is placed on them.")
@_setting("--quarantine-duration", duration_type(at_least="1s"), "How long such a taint stays.")
@_setting("--quarantine-max-percent", click.IntRange(0, 100), "The most nodes with that taint; one is always allowed.")
@_setting("--record-retention", duration_type(at_least="0s"), "How long TriageRecords are kept; 0 writes none.")
@with_notice_options
@_setting("--requests-per-second", click.FloatRange(0), "The limit on API requests; 0 for none.")
@_setting("--watch-timeout", duration_type(at_least="2s"), "How often watches are renewed, to detect silent ones.")
@click.option("--log-format", type=click.Choice(["auto", "json", "console"]), default="auto", show_default=True)
@click.option("--log-level", type=click.Choice(_LOG_LEVELS), default="info", show_default=True)
def run(log_format: str, log_level: str, allow_invalid_rules: bool, **options: Any) -> None:
    """Run the controller: diagnose pods, and end what the rules say."""
    if options["quarantine_nodes"] and options["namespaced"]:
        raise click.UsageError("--quarantine-nodes must read and write Nodes, which --namespaced rules out")
    gc.disable()  # Modules live for ever, so looking for garbage while they load is wasted.
    click.get_current_context().call_on_close(gc.enable)
    from triage.controller.policy_files import PolicyFiles, log_problems
    from triage.policy.library import Library

    settings, library = Settings(**options), Library()
    files = PolicyFiles(settings.rules, library)
    errors = files.load()
    if errors and not allow_invalid_rules:
        click.echo("\n".join(map(str, errors)), err=True)
        raise SystemExit(1)

    # The HTTP client takes a third of a second to import, which `triage --help` should not pay.
    import uvloop

    from triage.controller.forced_exit import exit_within
    from triage.controller.service import STOP_SECONDS, Service
    from triage.kube.errors import CredentialsError
    from triage.telemetry.logs import configure_logs

    gc.freeze()
    gc.enable()
    configure_logs(log_format, log_level)
    log_problems(errors)
    try:
        uvloop.run(Service(settings, library, files).run(lambda: exit_within(STOP_SECONDS)))
    except CredentialsError as error:
        raise click.ClickException(str(error)) from error
    except OSError as error:
        raise click.ClickException("cannot listen on {}:{}: {}".format(*settings.listen, error.strerror)) from error
