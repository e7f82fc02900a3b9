"""The real controller, run as a task that a test can stop, kill, freeze and start again."""

import asyncio
import json
import signal
import tempfile
from contextlib import ExitStack, asynccontextmanager, contextmanager
from contextvars import Context
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from unittest import mock

import structlog

from tests.unit.simulation.clock import PROCESS
from triage.controller.policy_files import PolicyFiles
from triage.controller.service import Service
from triage.controller.settings import Settings
from triage.kube.client import Client
from triage.kube.configuration import Configuration
from triage.kube.credentials import Access, Credentials
from triage.notices.outside.destinations import Destinations
from triage.policy.library import Library

OWN_NAMESPACE = "pod-triage"
_CREDENTIALS = Credentials(Configuration(host="http://simulation.invalid"), "default", datetime.max.replace(tzinfo=UTC))


@dataclass(eq=False)
class Process:
    """One run of a controller, from its start to its exit."""

    controller: "Controller"
    task: asyncio.Task | None = None
    killed: bool = False
    signal_handlers: dict = field(default_factory=dict)
    endpoints: tuple = ()  # the registry, the health check and the readiness check


class Controller:
    """Polling files is slow, so only a controller with a `rules_dir` has any, and reloads them."""

    def __init__(self, simulation, policies, rules_dir, **settings):
        self.rules_dir, self.records, self.messages = rules_dir, [], []
        self._simulation, self._policies, self._process = simulation, policies, None
        self._settings = Settings(rules=(rules_dir,) if rules_dir else (), **settings)
        for document in policies if rules_dir else ():
            self.write_policy(document)

    def write_policy(self, document):
        return _write(self.rules_dir, document)

    def start(self, *, wait=True, **settings):
        """Start a new process, with these settings changed."""
        assert not self.running, "the controller is already running"
        self._settings = replace(self._settings, **settings)
        library = Library(() if self.rules_dir else _parsed(json.dumps(self._policies)))
        files = _load(self._settings.rules, library)
        self._process = process = Process(self)
        context = Context()
        context.run(PROCESS.set, process)
        process.task = self._simulation.loop.create_task(Service(self._settings, library, files).run(), context=context)
        process.task.add_done_callback(lambda task: task.cancelled() or task.result())
        if wait:
            self._simulation.wait_for("the controller to be ready", lambda: not self.unreadiness())
        return self

    @property
    def running(self):
        return self._process is not None and not self._process.killed and not self._process.task.done()

    def stop(self):
        """Send SIGTERM, and wait for the exit."""
        self._process.signal_handlers[signal.SIGTERM]()
        self._simulation.wait_for("the controller to exit", lambda: not self.running, 30)

    def kill(self):
        """It sends nothing more. A request that is already on its way still arrives."""
        self._process.killed = True
        self._process.task.cancel()
        self.thaw()

    def restart(self, **options):
        self.kill()
        return self.start(**options)

    def freeze(self):
        """As SIGSTOP: none of its code runs until `thaw`, while the clock goes on."""
        self._simulation.loop.freeze(self._process)

    def thaw(self):
        self._simulation.loop.thaw(self._process)

    def metric(self, name, /, **labels):
        """The sum of the samples of this name that have these labels, and 0 if there are none."""
        samples = (sample for family in self._process.endpoints[0].collect() for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    def trouble(self):
        """What /healthz would complain of, if anything."""
        return self._process.endpoints[1]()

    def unreadiness(self):
        """What /readyz would complain of, if anything."""
        return self._process.endpoints[2]() if self._process.endpoints else "it has not started"

    def logs(self, **fields):
        """The log records of all its runs that have these fields."""
        return [record for record in self.records if fields.items() <= record.items()]


def _write(folder, document):
    metadata = document["metadata"]
    path = folder / f"{'-'.join(filter(None, (metadata.get('namespace'), metadata['name'])))}.yaml"
    path.write_text(json.dumps(document, indent=2))
    return path


def _load(paths, library):
    files = PolicyFiles(paths, library)
    errors = files.load()
    assert not errors, errors
    return files


@cache
def _parsed(documents):
    """Parsing takes longer than most tests do, so they share the result."""
    library = Library()
    with tempfile.TemporaryDirectory() as folder:
        for document in json.loads(documents):
            _write(Path(folder), document)
        _load([Path(folder)], library)
    return tuple(library.good.values())


class _Pool:
    async def close(self):
        pass


@contextmanager
def connected_to(network):
    """Send every controller's requests to `network`, and its endpoints, messages and log records to its Controller."""

    async def send(_client, *request):
        if (process := PROCESS.get()).killed:
            raise asyncio.CancelledError
        return await network.send(process.controller, *request)

    async def sign_in(_access):
        return _CREDENTIALS

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(Client, "_send", send))
        stack.enter_context(mock.patch.object(Destinations, "put", _file_message))
        stack.enter_context(mock.patch.object(Access, "load", sign_in))
        stack.enter_context(mock.patch("triage.kube.client._new_pool", _Pool))
        stack.enter_context(mock.patch("triage.controller.service.serving", _serving))
        stack.enter_context(mock.patch.dict("os.environ", POD_NAMESPACE=OWN_NAMESPACE))
        stack.enter_context(structlog.testing.capture_logs([structlog.processors.format_exc_info, _file_record]))
        yield


@asynccontextmanager
async def _serving(_host, port, *endpoints):
    PROCESS.get().endpoints = endpoints
    yield port


def _file_message(_destinations, message):
    if not (process := PROCESS.get()).killed:
        process.controller.messages.append(message)


def _file_record(_logger, level, record):
    if (process := PROCESS.get()) and not process.killed:
        process.controller.records.append(record | {"level": level})
    return record
