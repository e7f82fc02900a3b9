import pytest

from tests.unit.policy.reading.samples import cluster_policy, policy
from triage.policy.lint import lint
from triage.policy.reading import read_text


def warnings(*documents):
    loaded = read_text("---\n".join(documents), "a")
    assert loaded.errors == ()
    return [warning.message for warning in lint(loaded.policies)]


def spec(*rules, more=""):
    return f"{{rules: [{', '.join(f'{{name: r{index}, {rule}}}' for index, rule in enumerate(rules))}], {more}}}"


def ending(match, more=""):
    return acting("FailJob", match, more)


def acting(action, match, more=""):
    return f"action: {action}, match: {{{match}}}, {more}"


def selector(*expressions):
    return f"selector: {{matchExpressions: [{', '.join(f'{{key: a, operator: {each}}}' for each in expressions)}]}}"


def codes(operator, values):
    return f"exitCodes: {{operator: {operator}, values: [{values}]}}"


EVICTED = "causes: [Evicted]"


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (ending("categories: [ConfigIssue], causes: [Evicted]"), "none of its causes"),
        (ending("categories: [Disruption], causes: [Evicted, OOMKilled]"), "never match OOMKilled"),
        (ending(codes("In", "0")), "no code but 0"),
        (ending(codes("NotIn", "1-255")), "no code but 0"),
        (ending(f"causes: [ImageNotFound], {codes('In', '1')}"), "before a container runs"),
        (ending(f"{EVICTED}, {selector('Exists', 'DoesNotExist')}"), "contradicts itself"),
        (ending(f"{EVICTED}, {selector('In, values: [x]', 'NotIn, values: [x]')}"), "contradicts itself"),
        (ending("reasons: [MissingSecret]"), "use causes"),
        (ending(r'message: "oops\n"'), "line break"),
        (ending("message: \u201coops\u201d"), "typographic quotes"),
        (ending("categories: [ConfigIssue]", "after: 10s"), "waits only 10s"),
        (ending("reasons: [FailedMount]", "after: 0"), "waits only 0s"),
        (ending("causes: [Unschedulable]"), "only Waiting"),
        (ending("reasons: [Unschedulable]"), "only Waiting"),
        (ending("canEverFit: true"), "only Waiting"),
        (ending("causes: [Queued], canEverFit: false"), "only the cause Unschedulable"),
        (ending(f"categories: [Stalled], {codes('In', '1')}"), "before a container runs"),
        (ending("categories: [Unknown]"), "Unknown error"),
        (ending("message: '.*'"), "any diagnosis"),
        (ending(f"{EVICTED}, images: [a, \u201cb\u201d]"), "an image in typographic quotes"),
        (ending(f"{EVICTED}, minRequests: {{gpu: 8}}"), 'did you mean "nvidia.com/gpu"'),
        (ending(f"{EVICTED}, minRequests: {{memory: 64}}"), "only 64 bytes of memory"),
        (ending(f"{EVICTED}, minRequests: {{memory: 500m}}"), "only 0.5 bytes of memory"),
        (acting("Suspend", "categories: [ConfigIssue]", "after: 10s"), "so it may suspend a pod"),
        (acting("Suspend", "causes: [Unschedulable]"), "suspends workloads that are only Waiting"),
        (acting("Suspend", "categories: [Unknown]"), "suspends workloads on an Unknown error"),
        (acting("Suspend", "message: '.*'"), "suspends workloads on any diagnosis, Waiting and"),
        (acting("Retry", "categories: [Unknown]"), "retries workloads on an Unknown error"),
        (acting("Retry", "message: '.*'"), "retries workloads on any diagnosis, Unknown ones too"),
        (acting("Retry", "reasons: [Pulling]"), "can retry a stalled pod"),
        (acting("Retry", "categories: [ConfigIssue, Waiting]", "after: 0"), "unlikely to help"),
        (acting("Retry", "causes: [MissingSecret, AdmissionUnavailable]"), "unlikely to help"),
        (acting("Retry", "reasons: [Unschedulable]"), "unlikely to help"),
        (acting("Retry", "canEverFit: false"), "unlikely to help"),
    ],
)
def test_a_doubtful_rule_gets_one_warning(rule, expected):
    (warning,) = warnings(policy(spec(rule)))
    assert expected in warning


@pytest.mark.parametrize(
    "rule",
    [
        ending("categories: [ConfigIssue]"),
        ending("categories: [ConfigIssue]", "after: 1m"),
        ending("categories: [ConfigIssue], superseded: true", "after: 0"),
        ending("causes: [InvalidImageName, OOMKilled]", "after: 0"),
        ending("causes: [Unschedulable], canEverFit: false"),
        ending("reasons: [OOMKilled]", "after: 0"),
        ending(f"{EVICTED}, {selector('Exists', 'NotIn, values: [x]')}"),
        ending(f"{EVICTED}, minRequests: {{memory: 1Mi, cpu: 500m, nvidia.com/gpu: 8}}"),
        acting("Retry", "categories: [InfrastructureIssue]", "after: 0"),
        acting("Retry", "causes: [MissingSecret, Unschedulable, SandboxFailed]"),
        acting("Retry", "reasons: [Unschedulable, FailedMount]"),
        acting("Retry", "message: CUDA error"),
        acting("Suspend", "categories: [ConfigIssue]", "after: 1m"),
        "action: Report, match: {categories: [Waiting, Unknown, ConfigIssue]}, after: 0",
    ],
)
def test_a_sound_rule_gets_none(rule):
    assert warnings(policy(spec(rule))) == []


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("categories: [Disruption]", EVICTED),
        (EVICTED, f"{EVICTED}, requests: [cpu]"),
        (f"{EVICTED}, minFailures: 2", f"{EVICTED}, minFailures: 3"),
        (f"{EVICTED}, containers: [a, b]", f"{EVICTED}, containers: [a]"),
        (f"{EVICTED}, minRequests: {{cpu: 500m}}", f"{EVICTED}, minRequests: {{cpu: 1}}"),
        (f"{EVICTED}, minRequests: {{cpu: 1}}", f"{EVICTED}, minRequests: {{cpu: 1000m, memory: 1Gi}}"),
        (f"{EVICTED}, requests: [cpu, memory]", f"{EVICTED}, minRequests: {{cpu: 1, nvidia.com/gpu: 1}}"),
        (f"{EVICTED}, priorityClasses: [a, b]", f"{EVICTED}, priorityClasses: [a]"),
        (f"{EVICTED}, images: [a, b]", f"{EVICTED}, images: [a]"),
        (EVICTED, f"{EVICTED}, images: [a]"),
        (EVICTED, f"{EVICTED}, othersStarted: false"),
        (EVICTED, f"{EVICTED}, message: x"),
        ("causes: [ExitCode]", "causes: [ProbeFailed]"),
        (codes("NotIn", "1"), codes("In", "2-9")),
        (f"{EVICTED}, {selector('Exists')}", f"{EVICTED}, {selector('In, values: [x]')}"),
    ],
)
def test_a_wider_rule_shadows_a_narrower_one_and_not_the_reverse(wide, narrow):
    (warning,) = warnings(policy(spec(ending(wide), ending(narrow))))
    assert warning.startswith('rule "r1" is shadowed by "r0"')
    assert warnings(policy(spec(ending(narrow), ending(wide)))) == []


def test_rules_can_shadow_between_them():
    (warning,) = warnings(
        policy(spec(*(ending(f"causes: [{x}]") for x in ("Evicted", "ExitCode", "Evicted, ExitCode"))))
    )
    assert 'shadowed by "r0", "r1"' in warning


def test_an_ending_that_cannot_reach_a_stall_does_not_shadow_one_that_names_it():
    [warning] = warnings(policy(spec(ending("reasons: [Pulling]"), ending("causes: [SlowPull], reasons: [Pulling]"))))
    assert warning.startswith('rule "r0" can never match')


@pytest.mark.parametrize("action", ["Retry", "Suspend"])
def test_a_retry_or_suspend_shadows_nothing_but_can_be_shadowed(action):
    assert warnings(policy(spec(acting(action, EVICTED), acting("Suspend", EVICTED), ending(EVICTED)))) == []
    [warning] = warnings(policy(spec(ending(EVICTED), acting(action, EVICTED))))
    assert warning.startswith('rule "r1" is shadowed by "r0"')


def test_an_ending_does_not_shadow_a_skip_on_the_same_images_which_needs_only_one_of_a_pods():
    match = f"{EVICTED}, images: [a]"
    assert warnings(policy(spec(ending(match), acting("Skip", match)))) == []
    [warning] = warnings(policy(spec(acting("Skip", match), ending(match))))
    assert "is shadowed" in warning


def test_an_audit_rule_shadows_nothing():
    assert warnings(policy(spec("action: Skip, mode: Audit", ending(EVICTED)))) == []
    assert warnings(policy(spec("action: Skip", ending(EVICTED), more="mode: Audit"))) == []


def test_policies_shadow_in_order_of_name():
    (warning,) = warnings(policy(spec(ending(EVICTED)), name="b"), policy(spec("action: Skip"), name="a"))
    assert 'shadowed by "a/r0"' in warning


@pytest.mark.parametrize(
    "first",
    [
        policy(spec("action: Skip"), name="a"),
        cluster_policy(spec("action: Report", more="mandatory: true"), name="a"),
        cluster_policy(spec("action: Skip", more="namespaceSelector: {matchLabels: {a: b}}"), name="a"),
        cluster_policy(spec("action: Skip"), name="z"),
    ],
)
def test_a_policy_that_does_not_always_come_first_shadows_nothing(first):
    assert warnings(first, cluster_policy(spec(ending(EVICTED)))) == []


def test_a_namespace_selector_that_selects_nothing_is_noticed():
    more = "namespaceS" + selector("Exists", "DoesNotExist")[1:]
    assert "namespaceSelector contradicts itself" in warnings(cluster_policy(spec(more=more)))[0]


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("Pulling", "SlowPull"),
        ("PodInitializing", "SlowInit"),
        ("Terminating", "StuckTerminating"),
        ("NodeNotReady", "NodeUnreachable"),
        ("ContainersNotReady", "SidecarLingers"),
    ],
)
def test_an_ending_rule_with_a_stalls_reason_must_name_the_stall(reason, cause):
    reasons = f"reasons: [{reason}]"
    for match in (reasons, f"{reasons}, categories: [ConfigIssue]"):
        [warning] = warnings(policy(spec(ending(match))))
        assert cause in warning
    for named in ("categories: [Stalled]", f"causes: [{cause}]"):
        assert warnings(policy(spec(ending(f"{reasons}, {named}")))) == []
    assert warnings(policy(spec(f"action: Report, match: {{{reasons}}}"))) == []
