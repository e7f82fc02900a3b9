"""The top-level command."""

from importlib import import_module
from typing import Any

import click

_COMMANDS = ("run", "explain", "report", "check", "test", "completion")
OUT_OF_MEMORY = "triage.out_of_memory"  # Under this key of its context's `meta`, a command can give better advice.
_ADVICE = "this process needs more than it may use; raise its limit, or give it less to read"


class _Commands(click.Group):
    """Imports a command only when it is used, so that the others' libraries cost nothing."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"triage.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        """Report running out of memory in one line, once the traceback has let go of what filled it."""
        try:
            return super().invoke(ctx)
        except MemoryError:
            pass
        except ExceptionGroup as errors:
            if not errors.subgroup(MemoryError):
                raise
        raise click.ClickException(f"out of memory: {ctx.meta.get(OUT_OF_MEMORY, _ADVICE)}")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="pod-triage", prog_name="triage")
def main() -> None:
    """Say why Kubernetes pods are stuck or failed, and end their workloads when a rule asks."""
