"""Turns the builders' objects into dumps, and runs the command line on them."""

import json
from pathlib import Path

import msgspec
from click.testing import CliRunner

from testcluster.controller import policy
from tests.unit import builders as b
from triage.cli.main import main

NOW = "2026-01-01T00:01:00Z"
BROKEN = {"name": "broken", "match": {"categories": ["ConfigIssue"]}, "action": "FailJob"}


def wire(obj):
    if isinstance(obj, dict):
        return json.loads(msgspec.json.encode(obj))
    return {"apiVersion": obj.API_VERSION, "kind": obj.KIND, **json.loads(msgspec.json.encode(obj))}


def listed(*objects):
    return {"apiVersion": "v1", "kind": "List", "items": [wire(each) for each in objects]}


def stuck(name="pod", job="job", **fields):
    owner = b.owner("Job", job) if job else None
    return b.pod(b.waiting("CreateContainerConfigError", b.NO_SECRET), name=name, **{"owner": owner} | fields)


def rules(*given, namespace="ml", name="team", **spec):
    Path(f"{name}.yaml").write_text(json.dumps(policy(given or [BROKEN], namespace, name=name, **spec)))
    return f"--rules={name}.yaml"


def triage(*args, stdin=None):
    return CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)


def explain(objects, *args, now=NOW):
    """`objects` may also be the dump's text or bytes."""
    dump = objects if isinstance(objects, str | bytes) else json.dumps(listed(*objects))
    return triage("explain", "-f", "-", "--now", now, *args, stdin=dump)


def entries(objects, *args, **options):
    result = explain(objects, "-o", "json", *args, **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
