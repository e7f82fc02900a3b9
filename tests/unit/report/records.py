"""Records as the API server gives them, and the command line on them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.unit.cli.dumping import listed, triage
from triage.durations import parse_duration
from triage.objects.meta import convert
from triage.objects.record import Record
from triage.report.episodes import Period
from triage.report.summary import report_of

NOW = datetime(2026, 3, 9, 9, tzinfo=UTC)
GPU = "nvidia.com/gpu"
_numbers = count()


def ago(duration):
    """`duration` is text such as 2h, or a number of seconds."""
    delta = parse_duration(duration) if isinstance(duration, str) else timedelta(seconds=duration)
    return (NOW - delta).isoformat().replace("+00:00", "Z")


def wrapped(namespace, spec):
    metadata = {"name": f"record-{next(_numbers)}", "namespace": namespace}
    return {"apiVersion": Record.API_VERSION, "kind": Record.KIND, "metadata": metadata, "spec": spec}


def record(name="train", outcome="Ended", state="Over", since="3h", time="2h", until="1h", namespace="ml", **fields):
    """The three times say how long ago. One that is stuck has no `until`. It holds the same throughout."""
    spec = {
        "workload": f"job/{name}",
        "outcome": outcome,
        "state": state,
        "since": ago(since),
        "time": ago(time),
        "rule": "default/broken-config",
        "category": "ConfigIssue",
        "cause": "MissingSecret",
        "fix": "Create Secret ml/wandb.",
        "held": {GPU: 8, "cpu": 0.5},
    }
    spec |= ({} if state == "Stuck" else {"until": ago(until)}) | fields
    return wrapped(namespace, {"holding": spec["held"]} | spec)


def left_out(day="2026-03-08", namespace="ml", **fields):
    row = {"cause": "ImageNotFound", "rule": "default/broken-config", "outcome": "WouldEnd", "count": 4500}
    row |= {"recovered": 2, "resourceSeconds": {GPU: 7200, "cpu": 3600}}
    return wrapped(namespace, {"outcome": "LeftOut", "time": f"{day}T00:00:00Z", "leftOut": [row | fields]})


def hostile(text):
    """A record for each of the report's lists, with `text(field)` in every field that takes text."""
    names = ("workload", "rule", "action", "hint", "note", "category", "cause", "reason", "evidence", "fix", "pod")
    told = {"time": ago("2h"), "result": text("result"), "rule": text("rule"), "note": text("note")}
    fields = {name: text(name) for name in (*names, "container", "resume")}
    fields["suspicion"] = {"node": text("suspect"), "cause": text("cause"), "workloads": 3}
    fields |= {"labels": {text("key"): text("value")}, "nodes": [text("node")], "notices": [told]}
    fields |= {"namespace": text("namespace"), "held": {GPU: 1, text("resource"): 1}}
    fates = [("Ended", "Over"), ("WouldEnd", "Recovered"), ("Warned", "Recovered"), ("Held", "Stuck")]
    fates += [("Retried", "Recovered"), ("WouldSuspend", "Recovered")]
    fates += [(text("outcome"), text("state")), (text("outcome"), "Recovered")]
    records = [record(outcome=outcome, state=state, **fields) for outcome, state in fates]
    records.append(
        left_out(namespace=text("namespace"), cause=text("cause"), rule=text("rule"), outcome=text("outcome"))
    )
    records.append(wrapped(text("namespace"), {}))
    for each in records:
        each["metadata"]["name"] += text("name")
    return records


def summed(records, since="7d", namespace=None, now=NOW):
    return report_of([convert(each, Record) for each in records], namespace, Period(now - parse_duration(since), now))


def report(records, *args):
    """`records` may also be the file's text or bytes."""
    saved = records if isinstance(records, str | bytes) else json.dumps(listed(*records))
    return triage("report", "-f", "-", "--now", ago(0), *args, stdin=saved)


def as_json(records, *args):
    result = report(records, "-o", "json", *args)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
