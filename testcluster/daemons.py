"""The long-running programs of one cluster."""

import os
import subprocess
from collections.abc import Callable, Sequence

from testcluster import linux
from testcluster.console import HarnessError
from testcluster.state import State
from testcluster.waiting import wait_for


class Daemons:
    def __init__(self, state: State) -> None:
        self._state = state
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[str]) -> int:
        """Start a program that logs to a file of this name, and return its process id."""
        with (self._state.logs / f"{name}.log").open("a") as log:
            self._running[name] = subprocess.Popen(
                command,
                cwd=self._state.path,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=linux.die_with_parent,
            )
        return self._running[name].pid

    def kill(self, name: str) -> None:
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def kill_all(self) -> None:
        for name in list(self._running):
            self.kill(name)

    def check(self) -> None:
        """Raise if a program has exited."""
        for name, process in self._running.items():
            if process.poll() is not None:
                tail = (self._state.logs / f"{name}.log").read_text(errors="replace")[-1500:]
                raise HarnessError(f"{name} exited with status {process.returncode}:\n{tail}")

    def reap_orphans(self) -> None:
        """Collect the processes that the kernel hands to process 1."""
        own = {process.pid for process in self._running.values()}
        while (exited := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and exited.si_pid not in own:
            os.waitpid(exited.si_pid, 0)

    def wait_for(self, description: str, predicate: Callable[[], object]) -> None:
        """Wait for a step of the start, and give up at once if a program exits."""

        def reached() -> object:
            self.check()
            return predicate()

        wait_for(description, reached, 180, interval=0.15)
