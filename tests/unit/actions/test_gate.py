from datetime import timedelta

import pytest

from tests.unit import builders as b
from triage.actions.breaker import Breaker
from triage.actions.verdict import verdict_for
from triage.kube.errors import ChangedError
from triage.policy.decide import Decision

POD = b.pod(b.waiting("ErrImagePull", b.NOT_FOUND), owner=b.owner("Job"))


def decision(**match):
    [rule] = b.policy({"match": {"causes": ["ImageNotFound"], **match}, "action": "FailJob"}).policies[0].rules
    return Decision(b.diagnosis(b.snapshot(POD)), rule)


def test_the_breaker_does_not_hold_a_run_whose_cron_job_has_been_corrected():
    breaker = Breaker(1, timedelta(minutes=10))
    breaker.update((), (("ImageNotFound", "ml", 0),))
    gate = b.dry_gate(breaker)

    assert gate.hold("ml", decision()).reason == "breaker"
    assert gate.hold("ml", decision(superseded=True)) is None


async def test_no_ending_begins_before_the_job_has_a_start_time():
    seen, asked = b.snapshot(POD, job=b.job(counts={"startTime": None})), decision()

    with pytest.raises(ChangedError, match="no start time"):
        await b.dry_gate().begin(seen, asked, POD, verdict_for(seen, asked, asked.rule.action, b.T0), [])
