"""The workloads that call for Retry, Suspend and quarantine, and what a release may do and has done about them."""

from testcluster import workloads as w
from testcluster.api import condition
from testcluster.controller import policy
from tests.e2e.interruptions import BAD_NODE, INTERRUPTED, told
from tests.e2e.outcomes import assert_left_alone
from tests.exclusive.addon.tools import readiness

TAINT = "podtriage.io/suspect"
QUARANTINE = "podtriage.io/quarantine"
RULES = [
    {"match": BAD_NODE, "action": "Retry", "after": "2s"},
    {"match": {"causes": ["MissingSecret"]}, "action": "Suspend", "after": "2s"},
]


def call_for_both_actions(ns, bad_node):
    """Each Job is named after the action that its rule asks for. No rule matches the Job `other`."""
    readiness(ns.api, ns.create(policy(RULES, ns.name)))
    ns.create(w.job("retry", bad_node.prefer(w.succeeds()), backoffLimit=0))
    ns.create(w.job("suspend", w.missing_secret(), backoffLimit=0))
    ns.create(w.job("other", w.missing_config_map(), backoffLimit=0))


def make_suspect(bad_node, first, second):
    """Three workloads in two namespaces are the fewest that make a node suspect."""
    for earlier in _events_on(first.api, bad_node):  # a new leader would take an earlier test's Event for its own
        first.api.delete("Event", earlier["metadata"]["name"], "default")
    for number, ns in enumerate((first, second, second)):
        ns.create(w.job(f"placed-{number}", bad_node.place(w.succeeds())))


def wait_until_suspect(release, node):
    sample = f'triage_suspect_nodes{{cause="SandboxFailed",node="{node.name}"}} 1'
    release.ns.wait_for("the suspect node's metric", lambda: sample in release.metrics(release.leader()))
    release.ns.wait_for("the suspect node's Event", lambda: _events_on(release.ns.api, node))


def quarantined(api):
    """The nodes that have the taint, by name."""
    nodes = {node["metadata"]["name"]: node for node in api.list("Node")}
    return {name: node for name, node in nodes.items() if TAINT in (t["key"] for t in node["spec"].get("taints", ()))}


def granted(release, ns):
    """The resources that the release may patch, of those that only a value lets it."""
    places = {"jobs.batch": ns.name, "workloads.kueue.x-k8s.io": ns.name, "nodes": ""}
    return {resource for resource, namespace in places.items() if release.may("patch", resource, namespace)}


def assert_only_reported(ns, action):
    """The Job that is named after the action is unchanged, and its owner has been told which value is off."""
    [message] = told(ns, action, "TriageReport")
    assert f"lacks the right, which the chart's actions.{action} grants" in message
    job = ns.get("Job", action)
    assert job["metadata"]["generation"] == 1
    assert not condition(job, INTERRUPTED, None)
    assert_left_alone(ns, "Job", action)


def _events_on(api, node):
    return api.events(node.name, "default", reason="TriageSuspectNode")
