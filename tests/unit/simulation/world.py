"""A whole cluster and its controllers, in memory and on a paused clock."""

import asyncio
import json
import random
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from testcluster.controller import policy
from tests.unit.simulation.builders import plain, with_metadata
from tests.unit.simulation.clock import START, paused_loop
from tests.unit.simulation.controller import OWN_NAMESPACE, Controller, connected_to
from tests.unit.simulation.garbage_collector import GarbageCollector
from tests.unit.simulation.job_controller import JobController
from tests.unit.simulation.kinds import INSTALLED_BY_DEFAULT
from tests.unit.simulation.kubelet import Kubelet
from tests.unit.simulation.namespace import Namespace
from tests.unit.simulation.network import Network
from tests.unit.simulation.scheduler import NODE, Scheduler
from tests.unit.simulation.storage import Storage


@contextmanager
def simulated(seed=0, kinds=INSTALLED_BY_DEFAULT, start=START):
    """Yield a Simulation. It fails if a controller dies, or logs an exception.

    The seed sets names, UIDs, latencies and the controller's jitter. The order of the controller's own sets of strings
    also depends on PYTHONHASHSEED.
    """
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        stack.enter_context(mock.patch("uuid.uuid4", _seeded_uuid))
        simulation = Simulation(stack.enter_context(paused_loop(start)), random.Random(f"cluster {seed}"), kinds)
        stack.enter_context(connected_to(simulation.network))
        stack.callback(simulation.shut_down)
        yield simulation
        for controller in simulation.controllers:
            for record in controller.records:
                assert "exception" not in record, record["exception"]


def _seeded_uuid():
    return uuid.UUID(int=random.getrandbits(128), version=4)


class Simulation:
    """Nothing happens between a test's statements. Time passes only in `run`, `wait_for` and the calls that wait."""

    def __init__(self, loop, random, kinds):
        self.loop, self.controllers = loop, []
        self.storage = Storage(random)
        self.network = Network(loop, self.storage, random)
        self.scheduler = Scheduler(loop, self.storage)
        self.kubelet = Kubelet(loop, self.storage)
        self.job_controller = JobController(loop, self.storage)
        self.garbage_collector = GarbageCollector(loop, self.storage)
        self._folders = ExitStack()
        self.storage.install(*kinds)
        self.storage.create(plain("Node", NODE))
        for name in ("default", "kube-system", OWN_NAMESPACE):
            self.namespace(name)

    @property
    def now(self):
        return datetime.now(UTC)

    def namespace(self, name, labels=None):
        """The namespace of this name, which is created if it is not there."""
        if not self.storage.find("Namespace", "", name):
            labels = {"kubernetes.io/metadata.name": name} | (labels or {})
            self.storage.create(with_metadata(plain("Namespace", name), labels=labels))
        return Namespace(self, name)

    def add_nodes(self, *names, **metadata):
        """Ready nodes with kubelets. The scheduler takes them in this order, and before the first node."""
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}
        for name in names:
            self.storage.create(with_metadata(plain("Node", name, status={"conditions": [ready]}), **metadata))
        self.scheduler.nodes[-1:-1] = names
        self.kubelet.nodes.update(names)

    def start(self, *rules, policies=(), reload=False, wait=True, **settings):
        """Start a controller with these Settings. `rules` make up the ClusterTriagePolicy `test`.

        It has that and `policies` as files, which a test can edit only with `reload`.
        """
        rules_dir = Path(self._folders.enter_context(tempfile.TemporaryDirectory())) if reload else None
        controller = Controller(self, [*([policy(rules, None)] if rules else []), *policies], rules_dir, **settings)
        self.controllers.append(controller)
        return controller.start(wait=wait)

    def run(self, seconds):
        self.loop.advance(seconds)

    def run_until(self, moment):
        self.run((moment - self.now).total_seconds())

    def wait_for(self, what, test, timeout=600):
        """Let time pass until `test` returns something true, and return that. It is tried less often as time goes."""
        began = self.loop.time()
        while not (result := test()):
            if (waited := self.loop.time() - began) >= timeout:
                raise AssertionError(f"waited {timeout}s for {what}\n{self.describe()}")
            self.run(min(0.05 + waited / 5, 5))
        return result

    def dump(self):
        """What `kubectl get ... -A -o json` would print for every kind but Secrets and ConfigMaps."""
        kinds = [kind for kind in self.storage.kinds if kind.name not in ("Secret", "ConfigMap")]
        items = [obj for kind in kinds for obj in self.storage.list(kind)]
        listed = {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}
        return json.dumps(listed, indent=4, sort_keys=True)

    def describe(self):
        names = [each["metadata"]["name"] for each in self.storage.list("Namespace")]
        records = [str(record) for controller in self.controllers for record in controller.records[-10:]]
        return "\n".join(filter(None, [*(self.namespace(name).describe() for name in names), *records]))

    def shut_down(self):
        for controller in self.controllers:
            if controller.running:
                controller.kill()
        for component in (self.scheduler, self.kubelet, self.job_controller, self.garbage_collector):
            component.shut_down()
        with self._folders:
            self.wait_for("every task to end", lambda: not asyncio.all_tasks(self.loop))
