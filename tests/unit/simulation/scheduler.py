"""Puts each pod on the first node that it likes best, or says why it cannot. Pods of other schedulers are left alone.

Of a node affinity only the requirements on a node's name count, and the first node's taints do not.
"""

from testcluster.api import condition
from tests.unit.simulation.reactions import Component, Switch, new_condition, record_event
from tests.unit.simulation.storage import is_deleting, is_finished

NODE = "node"


class Scheduler(Component):
    def __init__(self, loop, storage):
        super().__init__(loop, storage)
        self.placing = Switch()
        self.nodes = [NODE]

    def _hear(self, change):
        if change.kind.name in ("Node", "PersistentVolumeClaim"):
            pods = self._storage.list("Pod")
        else:
            pods = [change.after] if change.kind.name == "Pod" else []
        for pod in filter(_awaits_a_node, pods):
            self._begin(pod["metadata"]["uid"], self._place, pod)

    async def _place(self, pod):
        await self.placing.wait(0.02)
        if not _awaits_a_node(pod := self._storage.current(pod)):
            return
        if refusal := self._refusal(pod):
            before = condition(pod, "PodScheduled", "False") or {}
            if (before.get("reason"), before.get("message")) != refusal:
                since = {"lastTransitionTime": before["lastTransitionTime"]} if before else {}
                self._set_status(pod, conditions=[new_condition("PodScheduled", "False", *refusal) | since])
                if refusal[0] == "Unschedulable":
                    record_event(self._storage, pod, "FailedScheduling", refusal[1])
        else:
            self._storage.patch(*self._storage.address(pod), {"spec": {"nodeName": self._fitting(pod)[0]}})
            self._set_status(pod, conditions=[new_condition("PodScheduled") | {"reason": None, "message": None}])

    def _refusal(self, pod):
        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        if spec.get("schedulingGates"):
            return "SchedulingGated", "Scheduling is blocked due to non-empty scheduling gates"
        for volume in spec.get("volumes", ()):
            claim = volume.get("persistentVolumeClaim", {}).get("claimName")
            if claim and not self._storage.find("PersistentVolumeClaim", namespace, claim):
                return "Unschedulable", f'0/1 nodes are available: persistentvolumeclaim "{claim}" not found.'
        if not self._fitting(pod):
            return "Unschedulable", "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
        return None

    def _fitting(self, pod):
        spec = pod["spec"]
        affinity = spec.get("affinity", {}).get("nodeAffinity", {})
        required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [{}])
        preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution", ())

        def fits(name):
            node = self._storage.get("Node", "", name)
            has_labels = spec.get("nodeSelector", {}).items() <= node["metadata"].get("labels", {}).items()
            is_open = name == NODE or not node.get("spec", {}).get("taints")
            return has_labels and is_open and any(_names(term, name) for term in required)

        def dislike(name):
            return -sum(each["weight"] for each in preferred if _names(each["preference"], name))

        return sorted(filter(fits, self.nodes), key=dislike)


def _names(term, node):
    return all((node in each["values"]) == (each["operator"] == "In") for each in term.get("matchFields", ()))


def _awaits_a_node(pod):
    if pod is None or pod["spec"].get("nodeName") or is_finished(pod) or is_deleting(pod):
        return False
    return pod["spec"].get("schedulerName", "default-scheduler") == "default-scheduler"
