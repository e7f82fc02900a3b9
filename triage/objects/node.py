"""Nodes."""

from typing import ClassVar

from triage.objects.meta import Condition, Object, Wire


class NodeStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class Node(Object, frozen=True):
    API_VERSION: ClassVar[str] = "v1"
    KIND: ClassVar[str] = "Node"

    status: NodeStatus = NodeStatus()

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.status.conditions
