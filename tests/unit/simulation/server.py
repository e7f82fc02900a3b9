"""Answers every request but a watch from the storage."""

from tests.unit.simulation.storage import RefusalError

_NO_SUCH_PATH = "the server could not find the requested resource"
_PATCH_TYPES = {"application/merge-patch+json": False, "application/strategic-merge-patch+json": True}


class Server:
    def __init__(self, storage):
        self._storage = storage
        self._rests = []  # by continue token: what is left of a list, and its version

    def kind_for(self, request):
        for kind in self._storage.kinds:
            if (kind.api_version, kind.plural) == (request.api_version, request.resource):
                return kind
        raise RefusalError(404, _NO_SUCH_PATH)

    def answer(self, request):
        """Return the body of the answer, or raise RefusalError."""
        if request.verb == "discover":
            return self._discover(request.api_version)
        storage, kind, body = self._storage, self.kind_for(request), request.json
        address, status = (kind, request.namespace, request.name), request.subresource == "status"
        match request.verb if status or not request.subresource else None:
            case "get":
                return storage.get(*address)
            case "list":
                return self._page(kind, request.namespace, request.query)
            case "create":
                return storage.create(_typed(kind, body), request.namespace)
            case "update":
                return storage.replace(*address, _typed(kind, body), status=status)
            case "patch":
                return storage.patch(*address, body, status=status, strategic=_PATCH_TYPES[request.content_type])
            case "delete":
                grace, preconditions = body.get("gracePeriodSeconds"), body.get("preconditions")
                return storage.delete(*address, grace=grace, preconditions=preconditions)
        raise NotImplementedError(f"the simulation cannot answer {request}")

    def _discover(self, api_version):
        resources = [
            {"name": kind.plural + subresource, "kind": kind.name, "namespaced": kind.namespaced}
            for kind in self._storage.kinds
            if kind.api_version == api_version
            for subresource in ("/status", "")
            if not subresource or kind.custom or kind.name in ("Pod", "Job")
        ]
        if not resources:
            raise RefusalError(404, _NO_SUCH_PATH)
        return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources}

    def _page(self, kind, namespace, query):
        """Every page of a list shows the moment of the first."""
        if "continue" in query:
            items, version = self._rests[int(query["continue"])]
        else:
            items = self._storage.list(kind, namespace, query.get("labelSelector", ""), query.get("fieldSelector", ""))
            version = self._storage.version
        limit, metadata = int(query.get("limit", 0)) or len(items), {"resourceVersion": str(version)}
        if rest := items[limit:]:
            metadata["continue"] = str(len(self._rests))
            self._rests.append((rest, version))
        page = [item if kind.custom else _untyped(item) for item in items[:limit]]
        return {"apiVersion": kind.api_version, "kind": f"{kind.name}List", "metadata": metadata, "items": page}


def _typed(kind, obj):
    return {"apiVersion": kind.api_version, "kind": kind.name} | obj


def _untyped(obj):
    """The items of a built-in kind's list do not repeat their kind."""
    return {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
