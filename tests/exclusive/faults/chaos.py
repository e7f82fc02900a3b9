"""The faults of the soak. Each is in force while its block makes new workloads, and has struck by the block's end."""

import os
import signal
import time
from contextlib import ExitStack, contextmanager
from functools import partial

from testcluster import workloads
from testcluster.waiting import wait_for
from tests.e2e.faults.checks import struck, succeeded, touch, watching, writing_verdict
from tests.e2e.interruptions import INTERRUPTED


class Chaos:
    """`replicas` elect a leader, and share `proxy` and `account`."""

    def __init__(self, random, cluster, proxy, account, replicas, ns):
        self._random, self._cluster, self._proxy = random, cluster, proxy
        self._account, self._replicas, self._ns = account, replicas, ns
        self.namesakes = []

    def shuffled(self):
        proxy, api, times = self._proxy, self._cluster.api, partial(self._random.randint, 2, 6)
        struck_by = {
            "429": lambda: proxy.answer(lambda each: not each.watch, 429, retry_after=1, times=times()),
            "5xx": lambda: proxy.answer(bool, self._random.choice([500, 502, 503, 504]), times=2 * times()),
            "conflicts": lambda: proxy.before(_sealing_job, lambda: touch(api, proxy.seen(_sealing_job)[-1]), times()),
            "lost answers": lambda: proxy.lose_answer(succeeded, times()),
            "cut lines": lambda: proxy.tear(watching(), times()),
            "silence": lambda: proxy.silence(watching(self._random.choice(["pods", "jobs", "events"])), 2),
        }
        faults = {name: partial(_until_spent, make) for name, make in struck_by.items()} | {
            "lag": self._lag,
            "SIGKILL": self._kill,
            "SIGKILL in a Retry or Suspend": partial(self._kill, _interrupting),
            "frozen leader": self._freeze,
            "rotated token": self._rotate_token,
            "no rights": self._deny,
            "namesake": self._replace,
            "restart and compaction": self._restart,
        }
        return self._random.sample(list(faults.items()), len(faults))

    @contextmanager
    def _lag(self):
        with self._proxy.stall(watching(self._random.choice(["pods", "jobs", "events"]))) as fault:
            yield
            struck(fault)

    @contextmanager
    def _kill(self, write=bool):
        leader = self._leader()
        countdown = iter(range(self._random.randint(0, 3), -1, -1))
        with self._proxy.after(lambda each: succeeded(each) and write(each) and not next(countdown), leader.kill):
            yield
            wait_for("the kill", lambda: not leader.running)
        leader.start()

    @contextmanager
    def _freeze(self):
        leader = self._leader()
        with ExitStack() as stack:
            stack.callback(os.kill, leader.pid, signal.SIGCONT)
            fault = self._proxy.after(writing_verdict, lambda: os.kill(leader.pid, signal.SIGSTOP))
            yield
            struck(fault)
            self._leader(besides=leader)

    @contextmanager
    def _rotate_token(self):
        self._account.revoke_token()
        self._proxy.use_token(self._account.new_token())  # the old one is refused some seconds from now
        yield

    @contextmanager
    def _deny(self):
        since = time.monotonic()
        self._account.deny()
        yield
        wait_for("a refusal", lambda: self._proxy.seen(lambda each: each.status == 403, since))
        self._account.grant()

    @contextmanager
    def _replace(self):
        ns, name = self._ns, f"namesake-{len(self.namesakes)}"

        def replace():
            ns.delete("Job", name)
            ns.create(workloads.job(name, workloads.succeeds()))
            self.namesakes.append(name)

        self._proxy.before(lambda each: writing_verdict(each) and f"/jobs/{name}/" in each.path, replace)
        ns.create(workloads.job(name, workloads.invalid_image()))
        yield
        wait_for("the replacement", lambda: name in self.namesakes)

    @contextmanager
    def _restart(self):
        yield
        with self._cluster.api_server_down():
            self._cluster.compact_etcd()

    def _leader(self, besides=None):
        others = [each for each in self._replicas if each is not besides]
        return wait_for("a leader", lambda: next((each for each in others if each.metric("triage_leader")), None))


def _interrupting(request):
    return request.resource == "jobs" and any(mark.encode() in request.body for mark in (INTERRUPTED, '"suspend"'))


def _sealing_job(request):
    return writing_verdict(request) and request.resource == "jobs"


@contextmanager
def _until_spent(make):
    with make() as fault:
        yield
        struck(fault)
