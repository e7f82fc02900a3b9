"""A test's view of one namespace. It has the calls of `testcluster.namespace`, so `tests.e2e.outcomes` reads both."""

from testcluster.api import condition
from tests.unit.simulation.reactions import record_event


class Namespace:
    """Its writes take no time and are not logged as requests. It reaches the kinds that have no namespace too."""

    def __init__(self, simulation, name):
        self.name = name
        self._simulation, self._storage = simulation, simulation.storage

    def create(self, obj):
        """A status is kept, and the kubelet does not start a pod that comes with its `containerStatuses`."""
        return self._storage.create(obj, self.name)

    def get(self, kind, name):
        return self._storage.get(kind, self.name, name)

    def find(self, kind, name):
        return self._storage.find(kind, self.name, name)

    def list(self, kind, labels="", fields=""):
        return self._storage.list(kind, self.name, labels, fields)

    def patch(self, kind, name, patch, *, how="merge", status=False):
        return self._storage.patch(kind, self.name, name, patch, status=status, strategic=how == "strategic")

    def annotate(self, kind, name, annotations):
        return self.patch(kind, name, {"metadata": {"annotations": annotations}})

    def delete(self, kind, name, grace=None):
        self._storage.delete(kind, self.name, name, grace=grace)

    def record_event(self, about, reason, message, **options):
        return record_event(self._storage, about, reason, message, **options)

    def pods(self, job=None):
        return self.list("Pod", f"job-name={job}" if job else "")

    def events(self, name=None, reason=None):
        fields = {"involvedObject.name": name, "reason": reason}
        return self.list("Event", fields=",".join(f"{key}={value}" for key, value in fields.items() if value))

    def versions(self, kind, name):
        """Every version that an object of this name has had, oldest first."""
        address = (self._storage.kind(kind), self.name, name)
        changes = (change for change in self._storage.history if change.kind == address[0])
        return [change.object for change in changes if self._storage.address(change.object) == address]

    def wait_for(self, what, test, timeout=600):
        return self._simulation.wait_for(what, test, timeout)

    def wait_for_condition(self, kind, name, type_, status="True", timeout=600):
        what = f"{kind} {name} to have {type_}={status}"
        return self.wait_for(what, lambda: condition(self.get(kind, name), type_, status), timeout)

    def wait_for_phase(self, name, phase, timeout=600):
        self.wait_for(f"pod {name} to be {phase}", lambda: self.get("Pod", name)["status"]["phase"] == phase, timeout)
        return self.get("Pod", name)

    def describe(self):
        lines = []
        for obj in self.list("Job") + self.list("Pod"):
            status = obj["status"]
            conditions = [f"{each['type']}={each['status']}" for each in status.get("conditions", ())]
            states = [each["state"] for each in status.get("containerStatuses", ())]
            lines.append(f"{obj['kind']} {obj['metadata']['name']} {status.get('phase', '')} {conditions} {states}")
        for event in self.list("Event"):
            about = event["involvedObject"]["name"]
            lines.append(f"Event {about} {event['reason']} x{event['count']}: {event['message']:.150}")
        return "\n".join(f"{self.name}: {line}" for line in lines)
