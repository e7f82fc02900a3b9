"""Which recording a pod calls for, and the values that fill its blanks."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from testcluster.api import Json
from testcluster.workloads import BUSYBOX, UNTIL_STOPPED

Lookup = Callable[[str, str], Json | None]  # an object in the pod's namespace, by kind and name

_REFERENCE = re.compile(r"(?:[\w.-]+(?::\d+)?/)?(?P<repository>[\w./-]+)(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{64})?")
_EXIT = re.compile(r"(?:echo (?P<line>[^;$]*); )?exit (?P<code>\d+)")


@dataclass(frozen=True)
class Scenario:
    name: str
    values: dict[str, str]
    exit_code: int = 0
    log: str = ""


def recognise(pod: Json, lookup: Lookup) -> Scenario | None:
    """What a kubelet would meet first in this pod as things stand, or None if nothing like it was recorded."""
    spec, metadata = pod["spec"], pod["metadata"]
    inits = spec.get("initContainers", [])
    if len(spec["containers"]) != 1 or len(inits) > 1:
        return None
    [main] = spec["containers"]
    first = inits[0] if inits else main
    values = {
        "pod": metadata["name"],
        "namespace": metadata["namespace"],
        "uid": metadata["uid"],
        "container": main["name"],
        "image": main["image"],
        **({"init": first["name"]} if inits else {}),
    }
    if fault := _volume_fault(spec, lookup) or _image_fault(first) or _config_fault(first, spec, lookup):
        return None if inits else Scenario(fault.name, {**values, **fault.values})
    if first["image"] != BUSYBOX:
        return None
    script = " ".join(first.get("command", []) + first.get("args", [])).removeprefix("sh -c ")
    if script == UNTIL_STOPPED:
        return None if inits else Scenario("healthy", values)
    if not (ending := _EXIT.fullmatch(script)):
        return None
    code, log = int(ending["code"]), f"{ending['line']}\n" if ending["line"] else ""
    if code == 0:
        return None if inits or spec["restartPolicy"] == "Always" else Scenario("succeeds", values, code, log)
    name = ("init_exits" if inits else "exits") + ("" if spec["restartPolicy"] == "Never" else "_and_restarts")
    return Scenario(name, values, code, log)


def _volume_fault(spec: Json, lookup: Lookup) -> Scenario | None:
    for volume in spec.get("volumes", []):
        for field, key, kind, scenario in (
            ("secret", "secretName", "Secret", "missing_secret_volume"),
            ("configMap", "name", "ConfigMap", "missing_config_map_volume"),
        ):
            source = volume.get(field)
            if source and not source.get("optional") and not lookup(kind, source[key]):
                return Scenario(scenario, {"object": source[key], "volume": volume["name"]})
    return None


def _image_fault(container: Json) -> Scenario | None:
    reference = _REFERENCE.fullmatch(container["image"])
    if not reference:
        return Scenario("malformed_image", {})
    if reference["repository"] != reference["repository"].lower():
        return Scenario("invalid_image", {"repository": reference["repository"]})
    if container["image"] != BUSYBOX and container.get("imagePullPolicy") == "Never":
        return Scenario("never_pull", {})
    return None


def _config_fault(container: Json, spec: Json, lookup: Lookup) -> Scenario | None:
    if container["image"] != BUSYBOX:
        return None
    sources = container.get("envFrom", []) + [each.get("valueFrom", {}) for each in container.get("env", [])]
    for source in sources:
        for field, kind, label in (("secret", "Secret", "secret"), ("configMap", "ConfigMap", "config_map")):
            reference = source.get(f"{field}Ref") or source.get(f"{field}KeyRef")
            if not reference or reference.get("optional"):
                continue
            found = lookup(kind, reference["name"])
            if not found:
                return Scenario(f"missing_{label}", {"object": reference["name"]})
            if "key" in reference and reference["key"] not in found.get("data", {}):
                return Scenario(f"missing_{label}_key", {"object": reference["name"], "key": reference["key"]})
    security = {**spec.get("securityContext", {}), **container.get("securityContext", {})}
    if security.get("runAsNonRoot") and "runAsUser" not in security:
        return Scenario("run_as_non_root", {})
    return None
