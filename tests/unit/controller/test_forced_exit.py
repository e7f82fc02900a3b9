import subprocess
import sys

HANGING = """
import asyncio, threading
from triage.controller.forced_exit import exit_within
exit_within({seconds})
asyncio.run(asyncio.to_thread({work}))
"""


def status_of(**values):
    command = [sys.executable, "-c", HANGING.format(**values)]
    return subprocess.run(command, capture_output=True, timeout=120, check=False).returncode


def test_a_thread_that_hangs_does_not_keep_the_process():
    assert status_of(seconds=0.1, work="threading.Event().wait") == 1


def test_a_process_that_can_stop_does_not_wait_to_be_forced():
    assert status_of(seconds=3600, work="int") == 0
