"""The installed chart with each value that adds a right. test_installed.py has the default, in which all are off."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.chart import manual
from tests.e2e.interruptions import is_settled, resume_command, retries, suspended, told
from tests.e2e.outcomes import completes, diagnosed, only_pod
from tests.exclusive.addon.optional_rights import (
    QUARANTINE,
    assert_only_reported,
    call_for_both_actions,
    granted,
    make_suspect,
    quarantined,
    wait_until_suspect,
)
from tests.exclusive.addon.tools import NAME, assert_never_forbidden, install_crds

VALUES = {
    "retry": {"actions": {"retry": True}},
    "suspend": {"actions": {"suspend": True}},
    "quarantine": {"quarantine": {"enabled": True, "duration": "10s"}},
}


def side_by_side(function, items):
    with ThreadPoolExecutor() as pool:
        list(pool.map(function, items))


def check_quarantine(release, ns, bad_node):
    """Return the node as it was while it had the taint."""
    tainted = ns.wait_for("a taint", lambda: quarantined(ns.api))
    assert list(tainted) == [bad_node.name]
    wait_until_suspect(release, bad_node)
    ns.wait_for("the taint to expire", lambda: not quarantined(ns.api))
    for job in ("retry", "suspend"):
        assert_only_reported(ns, job)
    assert granted(release, ns) == {"nodes"}
    return tainted[bad_node.name]


def check_retry(release, ns, good_node):
    completes(ns, "retry")
    job = ns.wait_for("the last step", lambda: is_settled(job := ns.get("Job", "retry")) and job)
    assert (retries(job), only_pod(ns, "retry")["spec"]["nodeName"]) == (1, good_node)
    # RBAC cannot tell a retry's patch of a Job from a suspension's, so here only the controller's flag forbids one.
    assert_only_reported(ns, "suspend")
    assert granted(release, ns) == {"jobs.batch"}


def check_suspend(release, ns):
    command = resume_command(suspended(ns, "suspend"))
    [message] = told(ns, "suspend", "TriageSuspended")
    assert command in message
    assert ns.pods("suspend") == []
    assert_only_reported(ns, "retry")
    diagnosed(ns, "other", "MissingConfigMap")
    assert not ns.get("Job", "other")["spec"]["suspend"]
    assert granted(release, ns) == {"jobs.batch", "workloads.kueue.x-k8s.io"}


def check_removal_by_hand(api, tainted):
    """The node gets its taint back, as if the uninstall had come before the expiry. That saves a second quarantine."""
    name, metadata = tainted["metadata"]["name"], {"annotations": tainted["metadata"]["annotations"]}
    [commands] = manual.examples(manual.section("installing.md", "Leftover taints"), "sh")

    def taints():
        return [node["spec"].get("taints") for node in api.list("Node")]

    others = taints()
    api.patch("Node", name, {"metadata": metadata, "spec": {"taints": tainted["spec"]["taints"]}})
    assert QUARANTINE in quarantined(api)[name]["metadata"]["annotations"]
    for _ in ("with a taint left", "with none"):
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", commands], check=True)
        assert taints() == others
        assert not any(QUARANTINE in node["metadata"]["annotations"] for node in api.list("Node"))


def test_each_right_is_enough_alone_and_the_manuals_commands_remove_a_leftover_taint(
    api, cluster, new_namespace, new_release, spare_node
):
    """Three releases wait side by side, each with one right and with namespaces of its own."""
    releases = {right: new_release(f"{NAME}-{right}") for right in VALUES}
    teams = {right: [new_namespace(right)] for right in VALUES}
    teams["quarantine"].append(new_namespace("second"))

    def install(right):
        watched = [each.name for each in teams[right]]
        releases[right].deploy("install", replicas=1, watchNamespaces=watched, **VALUES[right])

    install_crds()  # or the three installs would race to do so
    side_by_side(install, VALUES)
    spare_node.break_network()
    for ns, *_ in teams.values():
        call_for_both_actions(ns, spare_node)
    make_suspect(spare_node, *teams["quarantine"])

    tainted = check_quarantine(releases["quarantine"], teams["quarantine"][0], spare_node)
    check_retry(releases["retry"], *teams["retry"], cluster.node_name)
    check_suspend(releases["suspend"], *teams["suspend"])
    for release in releases.values():
        assert_never_forbidden(release)

    side_by_side(lambda release: release.uninstall(), releases.values())
    check_removal_by_hand(api, tainted)
