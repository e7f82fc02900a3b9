"""What must hold after every fault, and the requests that faults are aimed at."""

import json
from collections import Counter

from testcluster import workloads
from testcluster.waiting import wait_for
from tests.e2e.outcomes import VERDICT, ended

TYPO = "InvalidImageName"  # needs no new failure, so it is due the moment that it is seen
RULES = [{"match": {"causes": [TYPO]}, "action": "FailJob"}]


def doom(ns, name="doomed"):
    ns.create(workloads.job(name, workloads.invalid_image()))
    return name


def assert_one_event(ns, name, reason="TriageEnded"):
    events = ns.wait_for(f"a {reason} Event on {name}", lambda: ns.events(name, reason=reason))
    assert [event["count"] for event in events] == [1], ns.describe()
    return events[0]


def ended_once(ns, job, *proxies, cause=TYPO):
    ended(ns, job, cause)
    assert_one_event(ns, job)
    types = [each["type"] for each in ns.get("Job", job)["status"]["conditions"]]
    assert types.count("FailureTarget") == 1
    for proxy in proxies:
        assert_no_step_repeated(proxy)


def assert_no_step_repeated(*proxies):
    """No step of an ending went through twice on one object."""
    writes = [request for proxy in proxies for request in proxy.seen(succeeded)]
    steps = Counter((request.path, step) for request in writes for step in _steps(request))
    assert max(steps.values()) == 1, steps


def _steps(request):
    if request.method == "DELETE":
        return ["delete"]
    marks = (f'"{VERDICT}":', '"FailureTarget"', '"activeDeadlineSeconds"', '"terminalState"', '"phase"')
    return [mark for mark in marks if mark.encode() in request.body]


def assert_no_hot_loop(requests, streams=1):
    """Each of `streams` may try a handful of times at once, and then about once a second."""
    seconds = requests[-1].at - requests[0].at
    assert len(requests) <= streams * (6 + seconds), Counter((each.method, each.path) for each in requests)


def succeeded(request):
    return request.write and 200 <= request.status < 300


def writing_verdict(request):
    return request.write and b'"podtriage.io/Verdict"' in request.body


def watching(*resources):
    return lambda request: request.watch and (not resources or request.resource in resources)


def struck(fault, times=1):
    wait_for(f"the fault to strike {times} times", lambda: fault.hits >= times, interval=0.1)


def touch(api, request):
    """Change the object that a write is on its way to, so that the write meets a real conflict."""
    patch = {"metadata": {"annotations": {"touched": str(request.at)}}}
    api.request("PATCH", request.path.removesuffix("/status"), patch, content_type="application/merge-patch+json")


def write_policy(running, document):
    """Put a policy beside the controller's own, in one step."""
    draft = running.rules_dir.with_name("next")
    draft.write_text(json.dumps(document))
    draft.replace(running.rules_dir / f"{document['metadata']['name']}.yaml")
