"""The kinds that a user can name in a dump, where there is no discovery to ask."""

import re

from triage.explain.contents import Contents
from triage.explain.notice_events import told_by
from triage.explain.ownership import ownership_in
from triage.explain.past_episodes import names_in
from triage.objects.record import Record
from triage.workloads.kind_names import KNOWN_NAMES, KindNames

_BUILT_IN = (
    KindNames("v1", "Service", "services", ("svc",)),
    KindNames("v1", "ConfigMap", "configmaps", ("cm",)),
    KindNames("v1", "Secret", "secrets"),
    KindNames("v1", "ServiceAccount", "serviceaccounts", ("sa",)),
    KindNames("v1", "Endpoints", "endpoints", ("ep",)),
    KindNames("v1", "Namespace", "namespaces", ("ns",)),
    KindNames("v1", "Node", "nodes", ("no",)),
    KindNames("v1", "PersistentVolume", "persistentvolumes", ("pv",)),
    KindNames("v1", "PersistentVolumeClaim", "persistentvolumeclaims", ("pvc",)),
    KindNames("v1", "ResourceQuota", "resourcequotas", ("quota",)),
    KindNames("v1", "LimitRange", "limitranges", ("limits",)),
    KindNames("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", ("hpa",)),
    KindNames("networking.k8s.io/v1", "Ingress", "ingresses", ("ing",)),
    KindNames("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", ("netpol",)),
    KindNames("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", ("pdb",)),
    KindNames("storage.k8s.io/v1", "StorageClass", "storageclasses", ("sc",)),
)


def kinds_in(dump: Contents) -> list[KindNames]:
    """The built-in kinds, and those that the dump holds or that its owner references, records and our Events name."""
    present = dict.fromkeys((each.API_VERSION, each.KIND) for each in ownership_in(dump).owners)
    found = [KindNames(api_version, kind, _plural(kind)) for api_version, kind in present]
    groups_and_kinds = {each.group_kind for each in found}
    built_in = [each for each in _BUILT_IN if each.group_kind in groups_and_kinds]
    return [*KNOWN_NAMES, *built_in, *found, *_BUILT_IN, *_remembered(dump)]


def _remembered(dump: Contents) -> list[KindNames]:
    """An Event gives no group, and a record gives some kinds only in lower case."""
    specs = [record.spec for record in dump.all(Record).values()]
    kinds = [(each.api_version, each.kind) for spec in specs for each in (spec.owner, spec.subject) if each]
    kinds += [("", event.about.kind) for some in dump.events.values() for event in some if told_by(event)]
    kinds += [("", name.partition("/")[0]) for spec in specs for name in names_in(spec)]
    return [KindNames(api_version, kind, _plural(kind)) for api_version, kind in dict.fromkeys(kinds) if kind]


def _plural(kind: str) -> str:
    name = re.sub(r"(?<![aeiou])y$", "ie", kind.lower())
    return f"{name}es" if name.endswith(("s", "x", "ch", "sh")) else f"{name}s"
