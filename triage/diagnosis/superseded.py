"""Whether a CronJob's pod template has changed since one of its Jobs was made.

The Job's copy is never equal to the CronJob's: the API server and webhooks add to it. So we ask two narrower
questions. Does the Job lack something that the CronJob now sets? And did the CronJob controller, going by the Job's
managed fields, set something that the CronJob now lacks?
"""

from typing import Any

import msgspec

from triage.objects import CronJob, Job
from triage.objects.meta import Time, Wire

# Managed fields treat each of these lists as one value, so they cannot show that an entry was removed.
_ATOMIC_LISTS = ("envFrom", "sources", "items")


class _Manager(Wire, frozen=True):
    manager: str = ""
    subresource: str = ""
    time: Time | None = None
    fields_v1: dict[str, Any] = msgspec.field(default_factory=dict)


def superseded(job: Job, cron_job: CronJob) -> bool:
    if cron_job.metadata.generation == 1:
        return False
    try:
        wanted = msgspec.json.decode(cron_job.spec.job_template.spec.template)
        actual = msgspec.json.decode(job.spec.template)
        editors = _managers(cron_job, "f:spec", "f:jobTemplate", "f:spec", "f:template")
        creators = _managers(job, "f:spec", "f:template")
    except ValueError:
        return False
    if not (isinstance(wanted, dict) and isinstance(actual, dict)):
        return False
    if any(each.manager == "kube-controller-manager" and _lost(each.fields_v1, wanted) for each in creators):
        return True
    # A webhook may rewrite a value, such as an image to its mirror. That is no change unless the CronJob was edited.
    if editors and not any(each.time and each.time > job.created for each in editors):
        return False
    return not _within(wanted, actual, edited=bool(editors))


def _managers(owner: Job | CronJob, *path: str) -> list[_Manager]:
    """Return the field managers that have set something under `path`, each with only those fields."""
    found = []
    for each in msgspec.json.decode(owner.metadata.managed_fields, type=list[_Manager] | None) or ():
        fields: Any = each.fields_v1
        for step in path:
            fields = fields.get(step) if isinstance(fields, dict) else None
        if isinstance(fields, dict) and not each.subresource:
            found.append(msgspec.structs.replace(each, fields_v1=fields))
    return found


def _within(wanted: Any, actual: Any, *, edited: bool, field: str = "") -> bool:
    """Whether `actual` holds all that `wanted` sets."""
    if isinstance(wanted, dict):
        actual = actual if isinstance(actual, dict) else {}
        return all(_within(value, actual.get(key), edited=edited, field=key) for key, value in wanted.items())
    if isinstance(wanted, list) and all(isinstance(item, dict) for item in wanted):
        actual = actual if isinstance(actual, list) else []
        if field in _ATOMIC_LISTS and edited and len(wanted) != len(actual):
            return False
        return all(any(_within(item, other, edited=edited) for other in actual) for item in wanted)
    return wanted is None or bool(wanted == actual)


def _lost(fields: Any, wanted: Any) -> bool:
    """Whether a set of managed fields names something that `wanted` no longer has."""
    if not isinstance(fields, dict):
        return False
    for key, inner in fields.items():
        if key.startswith("f:") and key != "f:creationTimestamp":
            value = wanted.get(key[2:]) if isinstance(wanted, dict) else None
            if (value is None and key != "f:metadata") or _lost(inner, value):
                return True
        elif key.startswith("k:"):
            try:
                identity = msgspec.json.decode(key[2:])
            except ValueError:
                continue
            items = wanted if isinstance(wanted, list) else []
            item = next((item for item in items if _within(identity, item, edited=False)), None)
            if item is None or _lost(inner, item):
                return True
    return False
