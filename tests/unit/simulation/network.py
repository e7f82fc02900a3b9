"""Carries the controller's requests to the server. It records each one, and goes wrong in the ways a test asks."""

import asyncio
import math
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass

import aiohttp

from tests.unit.simulation.requests import Request
from tests.unit.simulation.responses import Response, Watch
from tests.unit.simulation.server import Server
from tests.unit.simulation.storage import RefusalError


@dataclass(eq=False)
class Fault:
    """In force until it has struck `times` times or is cleared. As a context manager it clears itself."""

    kind: str
    when: Callable
    times: float
    effect: Callable = lambda: None
    on_clear: Callable = lambda: None
    hits: int = 0

    def clear(self):
        self.times = 0
        self.on_clear()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.clear()


class Network:
    """Each `when` is a test of a Request. A callback may change objects or controllers, and must not wait."""

    def __init__(self, loop, storage, random):
        self.requests = []
        self._loop, self._storage, self._random, self._server = loop, storage, random, Server(storage)
        self._faults, self._watches = [], []

    def seen(self, when=bool, since=0):
        return [request for request in self.requests if request.at >= since and when(request)]

    def before(self, when, callback, times=1):
        """Call back just before the server handles the request."""
        return self._add(Fault("before", when, times, callback))

    def after(self, when, callback, times=1):
        """Call back once the server has answered, before the client hears of it. `when` can see the status."""
        return self._add(Fault("after", when, times, callback))

    def delay(self, when, seconds, times=math.inf):
        """The request takes this long to reach the server."""
        return self._add(Fault("delay", when, times, lambda: seconds))

    def answer(self, when, status, retry_after=None, times=math.inf, message="the test says no"):
        """Refuse the request in the server's place."""
        return self._add(Fault("answer", when, times, lambda: Response.refusal(status, message, retry_after)))

    def forbid(self, resource, *verbs):
        """Answer 403, as RBAC does, to these verbs or to all. `resource` is such as `pods` or `jobs/status`."""

        def is_forbidden(request):
            asked = f"{request.resource}/{request.subresource}".rstrip("/")
            return asked == resource and (not verbs or request.verb in verbs)

        message = f'{resource} is forbidden: User "triage" cannot {verbs[0] if verbs else "get"} resource "{resource}"'
        return self.answer(is_forbidden, 403, message=message)

    def lose_answer(self, when, times=math.inf):
        """Hang up once the server has answered. `when` can see the status."""
        return self._add(Fault("lose", when, times))

    def stall(self, when):
        """A watch, open or new, keeps its lines back until the fault is cleared. Meanwhile it may time out."""
        return self._add(Fault("stall", when, math.inf, on_clear=self._wake_watches))

    def cut(self, when=bool):
        """Hang up on the watches that are open now."""
        for watch in self._watches:
            if when(watch.request):
                watch.cut()

    async def send(self, sender, method, target, data, content_type, timeout):
        request = Request.to(method, target, data, content_type, sender, self._loop.time())
        self.requests.append(request)
        answer, deadline = self._loop.create_future(), request.at + timeout.total
        delay = slow.effect() if (slow := self._strike("delay", request)) else self._latency()
        # The server belongs to no controller, so a request arrives even if its sender is frozen or killed meanwhile.
        self._loop.call_later(delay, self._arrive, request, answer, deadline, context=Context())
        async with asyncio.timeout_at(deadline):
            response = await answer
        if response is None:
            raise aiohttp.ServerDisconnectedError
        return response

    def _arrive(self, request, answer, deadline):
        if fault := self._strike("before", request):
            fault.effect()
        refusal = self._strike("answer", request)
        response = refusal.effect() if refusal else self._respond(request, deadline)
        request.status = response.status
        if fault := self._strike("after", request):
            fault.effect()
        self._loop.call_later(self._latency(), _deliver, answer, response, bool(self._strike("lose", request)))

    def _respond(self, request, deadline):
        try:
            if request.verb != "watch":
                return Response(201 if request.verb == "create" else 200, self._server.answer(request))
            kind = self._server.kind_for(request)
        except RefusalError as refusal:
            return Response.refusal(refusal.status, str(refusal))
        options = {"deadline": deadline, "delay": self._latency, "is_held": lambda each: self._strike("stall", each)}
        watch = Watch(self._loop, self._storage, kind, request, **options)
        self._watches = [*(each for each in self._watches if each.open), watch]
        return watch

    def _wake_watches(self):
        for watch in self._watches:
            watch.wake()

    def _latency(self):
        return self._random.uniform(0.001, 0.004)

    def _add(self, fault):
        self._faults.append(fault)
        return fault

    def _strike(self, kind, request):
        """The first fault of this kind that applies to the request."""
        for fault in self._faults:
            if fault.kind == kind and fault.hits < fault.times and fault.when(request):
                fault.hits += 1
                return fault
        return None


def _deliver(answer, response, lost):
    if lost or answer.done():
        response.close()
    if not answer.done():
        answer.set_result(None if lost else response)
