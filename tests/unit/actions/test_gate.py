import time
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.unit import builders as b
from triage.actions.budgets import Budgets
from triage.kube.errors import KubeError, RefusedError
from triage.plan.breaker import Breaker, Sighting
from triage.plan.steps import first_step
from triage.policy.rule_order import RuleMatch

CONFIG = {"categories": ["ConfigIssue"]}
TYPO = b.pod(b.waiting("InvalidImageName", b.BAD_NAME), owner=b.owner("Job"))


def plan(job=None, **rule):
    [found] = b.plans(b.snapshot(TYPO, job=job or b.job()), b.policy({"action": "FailJob", "match": CONFIG} | rule))
    return found


def test_the_breaker_does_not_hold_a_run_whose_cron_job_has_been_corrected():
    breaker = Breaker(1, timedelta(minutes=10), b.T0)
    breaker.update((), (Sighting("InvalidImageName", "ml", int(b.T0.timestamp()), True),))
    gate, usual = b.gate(breaker=breaker), plan()
    [rule] = b.policy({"action": "FailJob", "match": CONFIG | {"superseded": True}}).policies[0].rules

    assert gate.hold(usual).reason == "breaker"
    assert gate.hold(replace(usual, match=RuleMatch(usual.diagnosis, rule))) is None


def spent():
    budgets = Budgets(1, 0)
    budgets.spend("ml", time.monotonic(), 1000)
    return budgets


@pytest.mark.parametrize(
    ("gate", "refused", "why"),
    [
        (b.gate(), plan(b.job(counts={"startTime": None})), "not ready"),
        (b.gate(), plan(after="1h"), "not ready"),
        (b.gate(), plan(mode="Audit"), "not ready"),
        (b.gate(budgets=spent()), plan(), "too many workloads"),
        (b.gate(staleness=lambda namespace: "the watch is broken"), plan(), "the watch is broken"),
        (b.gate(protected_namespaces={"ml"}), plan(), "protected"),
    ],
)
async def test_the_gates_own_refusal_is_no_answer_from_the_cluster(gate, refused, why):
    with pytest.raises(RefusedError, match=why) as caught:
        await gate.begin(refused, first_step(refused, b.T0))

    assert not isinstance(caught.value, KubeError)
