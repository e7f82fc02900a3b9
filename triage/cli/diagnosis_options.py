"""The options that bear on diagnoses, which `run`, `explain` and `test` share."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

import click
from click.core import ParameterSource

from triage.cli.durations import duration_type
from triage.diagnosis.options import DEFAULT_OPTIONS, DiagnosisOptions
from triage.durations import format_duration


def with_diagnosis_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command their result as `diagnosis_options`."""

    @click.option(
        "--stalled-after",
        type=duration_type(at_least="0s"),
        default=format_duration(DEFAULT_OPTIONS.stalled_after),
        show_default=True,
        metavar="DURATION",
        help="How long a pull, an init container or a pod that is not ready may take before it counts as Stalled.",
    )
    @click.option("--fixed-nodes", is_flag=True, help="Declare that no autoscaler will add a node, for canEverFit.")
    @wraps(command)
    def with_options(stalled_after: timedelta, fixed_nodes: bool, **options: Any) -> None:
        command(diagnosis_options=DiagnosisOptions(stalled_after, fixed_nodes), **options)

    return with_options


def given_options(options: DiagnosisOptions) -> dict[str, Any]:
    """Those that the user gave, even with the default's value."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options._asdict().items() if source(name) is not ParameterSource.DEFAULT}
