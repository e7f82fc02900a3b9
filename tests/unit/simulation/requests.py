"""A request to the API server, as the log keeps it and as faults are aimed at it.

It has the fields of `testcluster.proxy.Request` that the checks in `tests.e2e.faults.checks` read.
"""

import json
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


@dataclass(eq=False)
class Request:
    method: str
    path: str
    query: dict
    body: bytes = field(repr=False)
    content_type: str = field(repr=False)
    sender: object = field(repr=False)  # the Controller
    at: float  # by `time.monotonic`, when it was sent
    status: int = 0  # until there is an answer

    @classmethod
    def to(cls, method, target, body, content_type, sender, at):
        url = urlsplit(target)
        return cls(method, url.path, dict(parse_qsl(url.query)), body or b"", content_type, sender, at)

    def __post_init__(self):
        parts = [unquote(part) for part in self.path.split("/")[2:]]
        length = 1 if self.path.startswith("/api/") else 2
        self.api_version, parts = "/".join(parts[:length]), parts[length:]
        self.namespace = ""
        if len(parts) > 2 and parts[0] == "namespaces":
            self.namespace, parts = parts[1], parts[2:]
        self.resource, self.name, self.subresource = [*parts, "", "", ""][:3]

    @property
    def verb(self):
        """RBAC's word for it, or `discover`."""
        if not self.resource:
            return "discover"
        return _VERBS.get(self.method) or ("get" if self.name else "watch" if self.watch else "list")

    @property
    def watch(self):
        return "watch" in self.query

    @property
    def write(self):
        """Whether it writes anything but a Lease."""
        return self.method != "GET" and self.resource != "leases"

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}


def asking(verb=None, resource=None, name=""):
    """A test of requests. `name` is how the object's name begins, so a Job's name also fits its pods."""
    return lambda each: verb in (None, each.verb) and resource in (None, each.resource) and each.name.startswith(name)


def writing(request):
    return request.write
