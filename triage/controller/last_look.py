"""The last look: rereads the live objects and decides again, and only then lets an ending begin."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from msgspec import structs

from triage.actions.gangs import Gang
from triage.actions.gate import Gate
from triage.actions.members import gang_members
from triage.actions.protections import already_decided, protection
from triage.actions.routes import NoRoute, Route, anchor_of
from triage.actions.verdict import standing_verdict
from triage.controller.assessment import Assessor
from triage.controller.policy_check import PolicyCheck
from triage.controller.store import Record
from triage.diagnosis.diagnose import last_change
from triage.diagnosis.evidence import evidence_in, file_evidence
from triage.diagnosis.model import Snapshot
from triage.kube.listing import Query, items
from triage.kube.live import Live
from triage.kube.resources import CLAIMS, EVENTS
from triage.objects import JobSet
from triage.policy.decide import Decision, decide
from triage.policy.model import Action
from triage.policy.readiness import PROOF_LASTS, wait_for


@dataclass(frozen=True, slots=True)
class Confirmed:
    snapshot: Snapshot
    decision: Decision
    route: Route
    members: list[Snapshot]


class LastLook:
    def __init__(self, live: Live, assessor: Assessor, gate: Gate, policy_check: PolicyCheck) -> None:
        self._live, self._assessor, self._gate, self._policy_check = live, assessor, gate, policy_check

    def sees_more(self, cached: Snapshot, asked: Decision, route: Route) -> bool:
        """Whether it reads anything that no watch brings, so that an audit would be wrong without it."""
        in_job_set = cached.job and cached.job.controller(JobSet)
        return bool(route.gang or in_job_set or asked.diagnosis.cause == "MissingVolumeClaim")

    async def take(self, record: Record, cached: Snapshot, asked: Decision) -> Confirmed | NoRoute | None:
        """None means that the live objects do not bear the ending out."""
        await self._policy_check.confirm(cached)
        if await self._claim_exists(cached, asked):
            return None
        await self._catch_up_on_events(record, asked)
        snapshot = await self._reread(record, cached, asked.rule.action)
        decision = self._decide(record, snapshot, asked) if snapshot else None
        if snapshot is None or decision is None:
            return None
        route = self._gate.route(snapshot, decision)
        if isinstance(route, NoRoute):
            return route
        if route.gang is None:
            return Confirmed(snapshot, decision, route, [])

        members = await self._members(snapshot, route.gang)
        if any(_is_ending(member, route.gang, snapshot) for member in members):
            return NoRoute("the gang's end is already decided", "moot")
        members = [member for member in members if not already_decided(member)]
        if why := self._obstacle(members, snapshot, decision):
            return NoRoute(why, "reported")
        snapshot = await self._reread(record, cached, asked.rule.action)  # finding the members took time
        if snapshot is None or self._decide(record, snapshot, asked) is None:
            return None
        # A driver's executors are members however late they came, so they must not stretch this over a later run.
        by_id = [each for each in members if not (each.pod and route.gang.is_of_driver(each.pod))]
        until = max(each.subject.created for each in (snapshot, *by_id))
        return Confirmed(snapshot, decision, Route(route.action, structs.replace(route.gang, until=until)), members)

    async def _reread(self, record: Record, cached: Snapshot, action: Action) -> Snapshot | None:
        # Where the one write goes to the Job, its precondition proves that our copy is the live one.
        spared = not record.failures and _one_write_to_job(cached, action)
        live = await self._live.reread(cached.subject, cached.job if spared else None)
        if live and spared and not _one_write_to_job(live, action):
            live = await self._live.reread(cached.subject)
        if live is None:
            return None
        live = replace(live, evidence=record.evidence, namespace_labels=cached.namespace_labels)
        return await self._live.with_ancestors(live)

    def _decide(self, record: Record, snapshot: Snapshot, asked: Decision) -> Decision | None:
        now = datetime.now(UTC)
        for ruling in self._assessor.rulings(record, snapshot, now):
            for each in filter(None, (ruling.ending, *ruling.reports)):
                same = (each.diagnosis.episode, each.rule) == (asked.diagnosis.episode, asked.rule)
                if same and not wait_for(each, now, max(self._assessor.started, record.held_at)):
                    return each
        return None

    async def _claim_exists(self, snapshot: Snapshot, decision: Decision) -> bool:
        """The scheduler has no steady retry to wait for, but a claim is something that we may look up."""
        diagnosis = decision.diagnosis
        if diagnosis.cause != "MissingVolumeClaim" or diagnosis.retried:
            return False
        if not diagnosis.subject:
            return True
        claim = await self._live.client.get(CLAIMS, snapshot.namespace, diagnosis.subject)
        return claim is not None and not claim.deleting

    async def _catch_up_on_events(self, record: Record, decision: Decision) -> None:
        """A failure that reaches us with an old stamp may mean that the watch lags, with good news still to come.

        Otherwise its arrival shows that the watch is current, which spares a list of events for each pod. A pod
        with no room has no such failure, and a silent watch must not hide that a node is coming.
        """
        failure = decision.diagnosis.failure
        late = failure and failure.seen and not failure.inferred and failure.seen - failure.last > PROOF_LASTS
        if not late and decision.diagnosis.cause != "Unschedulable":
            return
        metadata = record.subject.metadata
        query = Query(EVENTS, metadata.namespace, fields=f"involvedObject.uid={metadata.uid}")
        async for event in items(self._live.client, query):
            if evidence := evidence_in(event):
                file_evidence(record.evidence, evidence)

    async def _members(self, snapshot: Snapshot, gang: Gang) -> list[Snapshot]:
        pod = snapshot.pod
        # A finished pod stays around, and must not end a later run that reuses its gang's id.
        until = max(last_change(pod), pod.created) if pod and pod.finished and not snapshot.job else None
        return await gang_members(self._live, snapshot.namespace, gang, until)

    def _obstacle(self, members: list[Snapshot], culprit: Snapshot, decision: Decision) -> str | None:
        """A gang is ended whole or not at all."""
        scope = self._assessor.scope(culprit)
        for member in members:
            why = protection(member, decision.rule.match.owner_kinds, self._gate.protected_namespaces)
            skip = decide(scope, member, decision.diagnosis).skip
            if skip and (skip.mandatory or not decision.mandatory):
                why = f"rule {skip.rule.id} skips it"
            if why:
                return f"the gang's {member.subject.KIND.lower()} {member.subject.metadata.name} is protected: {why}"
        return None


def _is_ending(member: Snapshot, gang: Gang, culprit: Snapshot) -> bool:
    """Whether the member carries a verdict on the culprit's gang, which is yet to reach the culprit."""
    carried = (verdict.gang for obj in (member.pod, member.job) if obj and (verdict := standing_verdict(obj)))
    return any(
        each and (each.kind, each.id) == (gang.kind, gang.id) and culprit.subject.created <= each.until
        for each in carried
    )


def _one_write_to_job(snapshot: Snapshot, action: Action) -> bool:
    job = snapshot.job
    return action is Action.FAIL_JOB and job is not None and not job.owner and anchor_of(snapshot, action) is job
