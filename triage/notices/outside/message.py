"""A message: a notice in the form in which it leaves the cluster."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from triage.notices.notice import Result


class Message(Struct, frozen=True, kw_only=True):
    """Every text but the id can come from a user, so each destination must escape it."""

    id: str  # the same on every replica and in every retry
    result: Result
    time: datetime
    namespace: str
    workload: str  # as kubectl takes it, such as job/train
    owner: str  # the top owner in the same form, such as cronjob/nightly, which may be the workload itself
    labels: Mapping[str, str]  # the routing labels that the workload or its namespace has, by their Kubernetes keys
    category: str
    cause: str
    evidence: str
    fix: str
    rule: str
    action: str
    hint: str = ""
    note: str = ""  # a sentence on what happened, unless the result and the action say it all
    pod: str = ""
    container: str = ""
    not_before: datetime | None = None  # in a warning: when the ending may come
    resume: str = ""  # the command that resumes a suspended workload
