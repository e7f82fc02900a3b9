"""`triage completion`: prints a shell's completion script."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command(short_help="Print a completion script for bash, zsh or fish.")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes triage's commands and options. Load it in your shell's start-up file:

    \b
      bash, zsh:  eval "$(triage completion bash)"    # or zsh
      fish:       triage completion fish | source
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "triage", "_TRIAGE_COMPLETE").source())
