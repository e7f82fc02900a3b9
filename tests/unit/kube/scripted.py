"""A server that gives the answers a test has lined up, for faults of the transport."""

import asyncio
import json
import time
from collections import deque

from aiohttp import web


class Script:
    """Once the answers have run out it uses `otherwise`, at first a watch that stays open."""

    def __init__(self):
        self.url = ""
        self.requests, self.times = [], []
        self.otherwise = stream(then="stay")
        self._answers = deque()

    def will(self, *answers):
        self._answers.extend(answers)

    async def handle(self, request):
        self.requests.append(request)
        self.times.append(time.monotonic())
        return await (self._answers.popleft() if self._answers else self.otherwise)(request)

    async def asked(self, count):
        await until(lambda: len(self.requests) >= count)

    @property
    def steps(self):
        """Each request as `list`, or as `watch` and the version that it starts from."""
        return [f"watch {each.query['resourceVersion']}" if "watch" in each.query else "list" for each in self.requests]


class Recorder:
    def __init__(self):
        self.calls, self.watched = [], {}

    def begin_list(self):
        self.calls.append("begin")

    def end_list(self):
        self.calls.append("end")

    def put(self, obj, *, watched):
        self.calls.append(f"put {obj.metadata.name}")
        self.watched[obj.metadata.name] = watched

    def delete(self, identity):
        self.calls.append(f"delete {identity.name}")


async def until(predicate):
    async with asyncio.timeout(60):
        while not predicate():  # noqa: ASYNC110  # the states that tests wait for have no event
            await asyncio.sleep(0.005)


def pod(name, version="1", **fields):
    return {"metadata": {"name": name, "namespace": "ns", "uid": name, "resourceVersion": version}, **fields}


def line(type_, obj):
    return json.dumps({"type": type_, "object": obj}).encode() + b"\n"


def reply(body, status=200, **headers):
    async def answer(_):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return web.Response(status=status, body=data, headers={k.replace("_", "-"): v for k, v in headers.items()})

    return answer


def page(*items, version="10", token=""):
    return reply({"metadata": {"resourceVersion": version, "continue": token}, "items": items})


def stream(*parts, then="end", status=200):
    """A part is bytes to send, seconds to let pass, or an Event to wait for. Then `end`, `cut` or `stay`."""

    async def answer(request):
        response = web.StreamResponse(status=status)
        await response.prepare(request)
        for part in parts:
            if isinstance(part, bytes):
                await response.write(part)
            else:
                await (part.wait() if isinstance(part, asyncio.Event) else asyncio.sleep(part))
        if then == "stay":
            await asyncio.Event().wait()
        if then == "cut":
            request.transport.close()
        return response

    return answer


async def hang(_):
    await asyncio.Event().wait()
