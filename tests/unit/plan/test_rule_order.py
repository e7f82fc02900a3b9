from datetime import timedelta

import pytest

from tests.unit import builders as b
from tests.unit.builders import exited, pod, policy, snapshot, waiting
from triage.policy.library import MOST_RULES_PER_NAMESPACE, Library
from triage.policy.model import Loaded, Problem

ANY_EXIT = {"causes": ["ExitCode"]}
FAIL = {"match": ANY_EXIT, "action": "FailJob"}
SKIP = {"match": ANY_EXIT, "action": "Skip"}
REPORT = {"match": ANY_EXIT, "action": "Report"}
AUDIT = {"mode": "Audit"}
OTHER = {"match": {"causes": ["OOMKilled"]}, "action": "FailPod"}
OPT_OUT = {"podtriage.io/skip": "true"}
ABORT = {"podtriage.io/abort-on-exit-codes": "42"}


def cluster(*rules, name="cluster", **spec):
    return policy(*rules, namespace=None, name=name, **spec)


def mandatory(*rules, **spec):
    return cluster(*rules, name="must", mandatory=True, **spec)


def broken(source="broken.yaml", namespaces=None):
    return Loaded(source, errors=(Problem(source, 1, "no"),), scope=namespaces and frozenset(namespaces))


def plans_of(*policies, annotations=None, labels=None, **around):
    seen = snapshot(pod(exited(42), phase="Failed", annotations=annotations or {}), **{"job": b.job()} | around)
    return b.plans(seen, *policies, labels=labels)


def ending_of(plans):
    return next((plan for plan in plans if plan.enforces), None)


@pytest.mark.parametrize(
    ("policies", "annotations", "ending", "reports"),
    [
        ([], None, None, []),
        ([policy(OTHER, FAIL, SKIP)], None, "team/r2", []),
        ([policy(SKIP, FAIL)], None, None, []),
        ([policy(REPORT, FAIL)], None, None, ["team/r1"]),
        ([policy(FAIL, name="b"), policy(SKIP, name="a")], None, None, []),
        ([cluster(FAIL, name="a"), policy(SKIP, name="z")], None, None, []),
        ([cluster(FAIL), policy(OTHER)], None, "cluster/r1", []),
        ([policy(FAIL, namespace="web")], None, None, []),
        # Annotations
        ([policy(SKIP)], ABORT, "annotation/abort-on-exit-codes", []),
        ([policy(FAIL)], ABORT | OPT_OUT, None, []),
        ([policy(FAIL)], {"podtriage.io/skip": "Yes"}, None, []),
        ([policy(FAIL)], {"podtriage.io/skip": "false"}, "team/r1", []),
        ([], {"podtriage.io/abort-on-exit-codes": "42,x"}, None, []),
        # Audit
        ([policy(FAIL, FAIL, **AUDIT)], None, None, ["team/r1"]),
        ([policy(FAIL | AUDIT, FAIL)], None, "team/r2", ["team/r1"]),
        ([policy(FAIL | {"mode": "Enforce"}, **AUDIT)], None, "team/r1", []),
        ([policy(FAIL, **AUDIT), cluster(FAIL)], None, "cluster/r1", ["team/r1"]),
        ([policy(SKIP, FAIL, **AUDIT), cluster(FAIL, **AUDIT)], None, None, []),
        ([policy(SKIP | AUDIT, FAIL)], None, "team/r2", []),
        ([policy(SKIP), cluster(FAIL, **AUDIT)], None, None, []),
        # Mandatory
        ([policy(SKIP), mandatory(FAIL)], OPT_OUT, "must/r1", []),
        ([policy(REPORT), mandatory(FAIL)], None, "must/r1", ["team/r1"]),
        ([policy(FAIL | {"after": "1m"}), mandatory(FAIL | {"after": "1h"})], None, "team/r1", []),
        ([policy(FAIL | {"after": "1h"}), mandatory(FAIL | {"after": "1m"})], None, "must/r1", []),
        ([policy(FAIL | {"action": "FailGang"}), mandatory(FAIL)], None, "team/r1", []),
        ([policy(FAIL), mandatory(SKIP)], ABORT, None, []),
        ([policy(FAIL), mandatory(SKIP, **AUDIT)], None, "team/r1", []),
        ([policy(FAIL, **AUDIT), mandatory(SKIP, **AUDIT)], None, None, []),
        ([mandatory(FAIL, **AUDIT)], OPT_OUT, None, ["must/r1"]),
    ],
)
def test_order_modes_and_mandatory_policies(policies, annotations, ending, reports):
    found = plans_of(*policies, annotations=annotations)

    first = ending_of(found)
    assert first is None or first.decides
    assert (first and first.match.rule.id) == ending
    assert [each.match.rule.id for each in found if each.outcome in ("report", "audit")] == reports


def test_a_skip_covers_a_sidecar_that_it_does_not_name():
    seen = snapshot(pod(b.running(), phase="Running", sidecars=[b.status(exited(1), "proxy")]))
    named = policy(FAIL | {"match": ANY_EXIT | {"containers": ["proxy"]}})

    assert ending_of(b.plans(seen, named))
    assert not ending_of(b.plans(seen, named, mandatory({"action": "Skip"})))


def test_an_ending_settles_first_where_the_jobs_one_ready_pod_may_be_the_one_that_exited():
    among_others = policy(FAIL | {"match": ANY_EXIT | {"othersStarted": True}})

    assert ending_of(plans_of(among_others, job=b.job(counts={"ready": 1}))).diagnosis.unsettled
    assert not ending_of(plans_of(policy(FAIL), job=b.job(counts={"ready": 1}))).diagnosis.unsettled


def test_the_skip_annotation_on_the_job_counts_too():
    assert ending_of(plans_of(policy(FAIL), job=b.job(annotations=OPT_OUT))) is None


@pytest.mark.parametrize(
    ("state", "seconds"),
    [(exited(1), 0), (waiting("InvalidImageName"), 0), (waiting("CreateContainerConfigError", b.NO_SECRET), 300)],
)
def test_the_default_wait_depends_on_the_fault(state, seconds):
    seen = snapshot(pod(state, phase="Failed" if "terminated" in state else "Pending"))
    rule = {"match": {"categories": ["ConfigIssue", "ContainerFailure"]}, "action": "FailJob"}
    found = b.diagnosis(seen)

    assert b.plans(seen, policy(rule))[0].match.due_at == found.since + timedelta(seconds=seconds)


SELECTIVE = {"namespaceSelector": {"matchLabels": {"tier": "batch"}}}


@pytest.mark.parametrize(("labels", "ends"), [({"tier": "batch"}, True), ({"tier": "web"}, False), (None, False)])
def test_a_cluster_policy_reaches_only_the_namespaces_that_it_selects(labels, ends):
    assert bool(ending_of(plans_of(cluster(FAIL, **SELECTIVE), labels=labels))) is ends


@pytest.mark.parametrize(
    ("policies", "held"),
    [
        ([cluster(FAIL), broken()], "is invalid"),
        ([cluster(FAIL), broken(namespaces={"ml"})], "is invalid"),
        ([cluster(FAIL), broken(namespaces={"web"})], ""),
        ([policy(FAIL), broken("ml-team.yaml")], ""),  # it has a last good version
        ([mandatory(FAIL | {"after": "1h"}), cluster(FAIL), broken()], ""),
        ([policy(FAIL), cluster(SKIP, **SELECTIVE)], "cannot be read"),
        ([mandatory(FAIL), cluster(paused=True)], "paused"),
        ([cluster(FAIL), policy(paused=True)], "paused"),
        ([cluster(FAIL), policy(paused=True, namespace="web")], ""),
    ],
)
def test_endings_are_held_while_a_skip_may_be_missing_or_a_policy_is_paused(policies, held):
    hold = ending_of(plans_of(*policies)).hold
    why = hold.why if hold else ""

    assert held in why
    assert bool(why) is bool(held)


def test_a_team_cannot_pause_a_mandatory_policy():
    assert not ending_of(plans_of(mandatory(FAIL), policy(paused=True))).hold


def test_a_namespace_with_too_many_rules_is_held_and_no_other():
    count = MOST_RULES_PER_NAMESPACE // 100 + 1
    library = Library([cluster(FAIL), *(policy(*[SKIP] * 100, name=f"p{number}") for number in range(count))])

    assert "the limit is" in library.scope("ml", {}).incomplete
    assert [each.name for each in library.scope("ml", {})] == ["cluster"]
    assert not library.scope("web", {}).incomplete


def test_of_hundreds_of_faulty_containers_only_some_are_planned_for_but_each_exit_code_is():
    statuses = [b.status(b.exited(42 if number == 150 else 1), f"c{number}") for number in range(200)]

    plans = b.plans(b.snapshot(b.pod(*statuses, phase="Failed")))

    assert (len(plans), {plan.diagnosis.exit_code for plan in plans}) == (16, {1, 42})
