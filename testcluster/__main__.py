"""The command line: `python -m testcluster`."""

import argparse
import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from testcluster import conda, debian, lifecycle
from testcluster.console import HarnessError, say
from testcluster.node_layout import MAX_NODES
from testcluster.state import Mode, Settings, State


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="python -m testcluster",
        description="A throwaway Kubernetes cluster for tests.",
        epilog=f"K8S_VERSION chooses the release (default {conda.DEFAULT_VERSION}), TRIAGE_TEST_DIR the state folder.",
    )
    commands = top.add_subparsers(dest="action", required=True)
    run = commands.add_parser("run", help="start a cluster, run a command in it, and remove it")
    install = commands.add_parser("install", help="only install the programs")
    up = commands.add_parser("up", help="start a cluster and leave it running")
    execute = commands.add_parser("exec", help="run a command in the cluster that `up` started")
    commands.add_parser("down", help="remove the cluster that `up` started")
    commands.add_parser("record", help="record a real kubelet for the replayed node")
    top.set_defaults(mode=Mode.REAL, nodes=1, extras=[], api_server_flags=[], controller_manager_flags=[])
    for command in (run, install, up):
        command.set_defaults(mode=Mode.REAL)
        node = command.add_mutually_exclusive_group()
        node.add_argument("--no-node", dest="mode", action="store_const", const=Mode.NONE, help="control plane only")
        node.add_argument(
            "--replay", dest="mode", action="store_const", const=Mode.REPLAYED, help="use the replayed node"
        )
        command.add_argument(
            "--with",
            dest="extras",
            action="append",
            default=[],
            choices=list(debian.EXTRAS),
            help="also install this; may be repeated",
        )
    for command in (run, up):
        command.add_argument(
            "--nodes",
            type=int,
            choices=range(1, MAX_NODES + 1),
            default=1,
            metavar="N",
            help="start this many real nodes; all but the first are spare, and run only the pods placed on them",
        )
        for program in ("api-server", "controller-manager"):
            command.add_argument(
                f"--{program}-flags",
                type=shlex.split,
                action="extend",
                default=[],
                metavar="FLAGS",
                help=f"as in --{program}-flags='--v=2 --profiling=false'",
            )
    for command in (run, execute):
        command.add_argument("command", nargs="+", metavar="CMD", help="the command, after --")
    return top


def prepare(arguments: argparse.Namespace) -> Settings:
    settings = lifecycle.prepare(
        arguments.mode, arguments.api_server_flags, arguments.controller_manager_flags, arguments.nodes
    )
    debian.install({name: sign for name, sign in debian.EXTRAS.items() if name in arguments.extras})
    return settings


def state_folder(*, throwaway: bool) -> State:
    if chosen := os.environ.get("TRIAGE_TEST_DIR"):
        return State(Path(chosen))
    if throwaway:
        return State(Path(tempfile.mkdtemp(prefix="triage-test-")))
    return State(Path(tempfile.gettempdir(), f"triage-test-user-{os.geteuid()}"))


def dispatch(arguments: argparse.Namespace) -> int:
    match arguments.action:
        case "run":
            settings = prepare(arguments)
            return lifecycle.run(state_folder(throwaway=True), settings, arguments.command)
        case "record":
            settings = prepare(arguments)
            if settings.mode is not Mode.REAL:
                raise HarnessError("only a real node can be recorded")
            recorder = [sys.executable, "-m", "testcluster.replay.record"]
            return lifecycle.run(state_folder(throwaway=True), settings, recorder)
        case "exec":
            return lifecycle.execute(state_folder(throwaway=False), arguments.command)
        case "install":
            say(f"Kubernetes {prepare(arguments).version} is installed in {conda.cache_dir()}")
        case "up":
            lifecycle.up(state_folder(throwaway=False), prepare(arguments))
            say("use it with `python -m testcluster exec -- CMD`, and remove it with `python -m testcluster down`")
        case "down":
            lifecycle.down(state_folder(throwaway=False))
    return 0


def main() -> int:
    arguments = parser().parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        if sys.platform != "linux":
            raise HarnessError("the test cluster needs Linux")
        return dispatch(arguments)
    except HarnessError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
