"""Documents for the reader and the schemas to be tried on."""

HEAD = "apiVersion: podtriage.io/v1alpha1\n"


def policy(spec="{}", name="training", namespace="ml"):
    place = f", namespace: {namespace}" if namespace else ""
    return f"{HEAD}kind: TriagePolicy\nmetadata: {{name: {name}{place}}}\nspec: {spec}\n"


def cluster_policy(spec="{}", name="default"):
    return f"{HEAD}kind: ClusterTriagePolicy\nmetadata: {{name: {name}}}\nspec: {spec}\n"


def rule(fields):
    return policy(f"{{rules: [{{name: r, {fields}}}]}}")


def match(fields):
    return rule(f"action: Skip, match: {{{fields}}}")


def exit_codes(values):
    return match(f"exitCodes: {{operator: In, values: [{values}]}}")


def expression(fields):
    return match(f"selector: {{matchExpressions: [{{key: team, {fields}}}]}}")


def many_rules(count, more=""):
    rules = (f"  - {{name: {'r' * 60}{n:03}, action: Skip, {more}}}\n" for n in range(count))
    return policy("\n  rules:\n" + "".join(rules))


FULL = """\
apiVersion: podtriage.io/v1alpha1
kind: TriagePolicy
metadata:
  name: training
  namespace: ml
spec:
  mode: Audit  # for now
  paused: true
  rules:
    - name: broken-config
      match:
        categories: [ConfigIssue]
        causes: [MissingSecret]
        reasons: [FailedMount]
        ownerKinds: [CronJob]
        requests: [nvidia.com/gpu]
        othersStarted: false
        superseded: true
      action: FailGang
      gangLabel: example.com/gang
      after: 1h30m
      hint: Ask in the café 🚀
    - name: bad-input
      mode: Enforce
      match:
        containers: [main]
        message: 'row \\d+'
        minFailures: 2
        exitCodes: {operator: NotIn, values: [42, "64-78"]}
        selector:
          matchLabels: {team: vision}
          matchExpressions: [{key: debug, operator: DoesNotExist}]
      action: FailJob
"""

GOOD = {
    "every field": FULL,
    "no rules": policy(),
    "empty rules": policy("{rules: []}"),
    "null rules": policy("{rules: null}"),
    "most rules": many_rules(200),
    "cluster fields": cluster_policy("{mandatory: true, paused: false, namespaceSelector: {matchLabels: {a: b}}}"),
    "skip without match": rule("action: Skip"),
    "report without match": rule("action: Report"),
    "ending by message": rule("action: FailPod, match: {message: oops}"),
    "after zero": rule("action: Skip, after: 0"),
    "after in days": rule("action: Skip, after: 1.5d"),
    "empty hint": rule("action: Skip, hint: ''"),
    "codes in every form": exit_codes("0, 42, '42', 64-78, '1 - 255'"),
    "quoted count": match("minFailures: '3'"),
    "amounts in every form": match("minRequests: {a/a: 8, a/b: 0.5, a/c: '500m', a/d: 64Gi, a/e: '1e3', a/f: '.5'}"),
    "images": match(r"images: ['^nvcr\.io/', '(?i):LATEST$', '\Qa.b\E', '.*']"),
    "priority classes": match("priorityClasses: [high, system-node-critical, team.batch]"),
    "retry": rule("action: Retry, match: {causes: [SandboxFailed]}"),
    "one retry": rule("action: Retry, match: {causes: [SandboxFailed]}, retries: 1"),
    "most retries": rule("action: Retry, match: {causes: [SandboxFailed]}, retries: '99'"),
    "suspend with a warning": rule("action: Suspend, match: {causes: [MissingKey]}, warnAfter: 1m, after: 5m"),
    "empty label value": match("selector: {matchLabels: {a: ''}}"),
    "exists with no values": expression("operator: Exists, values: []"),
    "in with values": expression("operator: In, values: [a]"),
}

# Each with a part of the reader's message.
BAD = {
    "other version": (policy().replace("v1alpha1", "v1"), 'did you mean "podtriage.io/v1alpha1"'),
    "misspelt kind": (policy().replace("TriagePolicy", "TriagePolcy"), 'did you mean "TriagePolicy"'),
    "other kind": (policy().replace("TriagePolicy", "Secret"), 'unknown kind "Secret"'),
    "no kind": (policy().replace("kind", "Kind"), '"kind" is missing'),
    "no spec": (policy().replace("spec: {}", ""), '"spec" is missing'),
    "rules outside spec": (policy() + "rules: []", "belongs inside spec"),
    "long name": (policy(name="a" * 64), "limit of 63"),
    "unsafe name": (policy(name="My_Policy"), "not a valid name"),
    "mandatory in a namespace": (policy("{mandatory: true}"), "only a ClusterTriagePolicy"),
    "selector in a namespace": (policy("{namespaceSelector: {matchLabels: {a: b}}}"), "only a ClusterTriagePolicy"),
    "misspelt mode": (policy("{mode: audit}"), 'did you mean "Audit"'),
    "null mode": (policy("{mode: null}"), "has no value"),
    "quoted flag": (policy("{paused: 'false'}"), "without quotes"),
    "too many rules": (many_rules(201), "limit of 200"),
    "null rule": (policy("{rules: [null]}"), "has no value"),
    "no rule name": (policy("{rules: [{action: Skip}]}"), '"name" is missing'),
    "unsafe rule name": (policy("{rules: [{name: a/b, action: Skip}]}"), "not a valid name"),
    "no action": (rule("after: 5m"), '"action" is missing'),
    "misspelt action": (rule("action: FailJbo"), 'did you mean "FailJob"'),
    "ending without match": (rule("action: FailJob"), "at least one of"),
    "ending without a fault": (rule("action: FailJob, match: {containers: [a]}"), "at least one of"),
    "ending by amounts": (rule("action: FailJob, match: {minRequests: {cpu: 1}}"), "at least one of"),
    "ending by image": (rule("action: FailJob, match: {images: [a]}"), "at least one of"),
    "ending by priority": (rule("action: FailJob, match: {priorityClasses: [a]}"), "at least one of"),
    "retry without match": (rule("action: Retry"), "at least one of"),
    "suspend without a fault": (rule("action: Suspend, match: {requests: [cpu]}"), "at least one of"),
    "no retries": (rule("action: Retry, match: {causes: [Evicted]}, retries: 0"), "from 1 to 99"),
    "many retries": (rule("action: Retry, match: {causes: [Evicted]}, retries: 100"), "from 1 to 99"),
    "half a retry": (rule("action: Retry, match: {causes: [Evicted]}, retries: 1.5"), "from 1 to 99"),
    "stray retries": (rule("action: Suspend, match: {causes: [Evicted]}, retries: 2"), "only for the action Retry"),
    "retries inside match": (match("causes: [Evicted], retries: 2"), "belongs beside match"),
    "stray gang label": (rule("action: Skip, gangLabel: a"), "only for the action FailGang"),
    "warning with no after": (rule("action: FailJob, match: {causes: [ExitCode]}, warnAfter: 1m"), "has an after"),
    "warning of a report": (rule("action: Report, after: 5m, warnAfter: 1m"), "or ends something"),
    "bare after": (rule("action: Skip, after: 5"), "write 5s for seconds or 5m for minutes"),
    "negative after": (rule("action: Skip, after: -5m"), "not a duration"),
    "long hint": (rule(f"action: Skip, hint: {'a' * 501}"), "limit of 500"),
    "cause outside match": (rule("action: Skip, causes: [Evicted]"), "belongs inside match"),
    "null match": (rule("action: Skip, match: null"), "has no value"),
    "empty match": (match(""), "is empty"),
    "after inside match": (match("causes: [Evicted], after: 5m"), "belongs beside match"),
    "misspelt field": (match("causes: [Evicted], contianers: [a]"), 'did you mean "containers"'),
    "misspelt cause": (match("causes: [OomKilled]"), 'did you mean "OOMKilled"'),
    "reason as cause": (match("causes: [CrashLoopBackOff]"), "category Unknown, use reasons"),
    "category as cause": (match("causes: [Unknown]"), "put it under categories"),
    "cause as category": (match("categories: [Evicted]"), "put it under causes"),
    "cause without a list": (match("causes: Evicted"), "expected a list"),
    "empty list": (match("causes: []"), "is empty"),
    "null list": (match("causes: [Evicted], containers: null"), "has no value"),
    "null entry": (match("containers: [null]"), "has no value"),
    "long list": (match(f"containers: [{'a, ' * 65}]"), "limit of 64"),
    "two reasons in one": (match("reasons: ['A, B']"), "not a reason"),
    "lower-case kind": (match("ownerKinds: [job]"), "not a kind"),
    "empty message": (match("message: ''"), "is empty"),
    "long message": (match(f"message: {'a' * 1025}"), "limit of 1024"),
    "no amounts": (match("minRequests: {}"), "is empty"),
    "amounts in a list": (match("minRequests: [cpu]"), "expected a mapping"),
    "null amount": (match("minRequests: {cpu: null}"), "minRequests.cpu: has no value"),
    "word as amount": (match("minRequests: {cpu: lots}"), 'minRequests.cpu: "lots" is not a quantity'),
    "decimal comma": (match("minRequests: {cpu: '0,5'}"), '"0,5" is not a quantity'),
    "other unit": (match("minRequests: {memory: 64 GB}"), '"64 GB" is not a quantity; did you mean "64Gi"'),
    "zero amount": (match("minRequests: {cpu: 0}"), "not above 0"),
    "zero with a unit": (match("minRequests: {memory: 0.0Gi}"), "not above 0"),
    "negative amount": (match("minRequests: {cpu: -1}"), "not above 0"),
    "octal amount": (match("minRequests: {cpu: '010'}"), "octal"),
    "infinite amount": (match("minRequests: {cpu: '1e999'}"), "not a quantity"),
    "long amount": (match(f"minRequests: {{cpu: '{'9' * 400}'}}"), "not a quantity"),
    "bad resource": (match("minRequests: {a b: 1}"), "not a resource name"),
    "image without a list": (match("images: a"), "expected a list"),
    "no images": (match("images: []"), "is empty"),
    "empty image": (match("images: [a, '']"), "images[1]: is empty"),
    "capital priority class": (match("priorityClasses: [High]"), "not a valid name"),
    "no failures": (match("minFailures: 0"), "from 1 to"),
    "no operator": (match("exitCodes: {values: [1]}"), '"operator" is missing'),
    "no codes": (match("exitCodes: {operator: NotIn, values: []}"), "is empty"),
    "high code": (exit_codes("256"), "from 0 to 255"),
    "high range": (exit_codes("1-256"), "from 0 to 255"),
    "negative code": (exit_codes("-1"), "from 0 to 255"),
    "leading zero": (exit_codes("'042'"), "octal"),
    "empty selector": (match("selector: {}"), "is empty"),
    "bare labels": (match("selector: {team: a}"), 'unknown field "team"'),
    "empty labels": (match("selector: {matchLabels: {}}"), "is empty"),
    "null labels": (match("selector: {matchLabels: null}"), "has no value"),
    "null label": (match("selector: {matchLabels: {a: b, c: null}}"), "has no value"),
    "bad label key": (match("selector: {matchLabels: {a b: c}}"), "not a label key"),
    "not in nothing": (expression("operator: NotIn, values: []"), "need a list of values"),
    "exists with values": (expression("operator: Exists, values: [a]"), "take none"),
    "cluster in a namespace": (cluster_policy(name="a, namespace: ml"), "a ClusterTriagePolicy has none"),
}

# What JSON Schema cannot express.
BAD_BEYOND_SCHEMA = {
    "no namespace": (policy(namespace=None), "needs a namespace"),
    "same rule name": (policy("{rules: [{name: a, action: Skip}, {name: a, action: Skip}]}"), "must be unique"),
    "backward range": (exit_codes("78-64"), "write 64-78"),
    "late warning": (rule("action: FailJob, match: {causes: [ExitCode]}, after: 1d, warnAfter: 24h"), "be shorter"),
    "years": (rule("action: Skip, after: 400d"), "limit of 365d"),
    "look-ahead": (match("message: 'a(?!b)'"), "no look-around"),
    "huge expression": (match(r"message: '\pL{900}'"), "too large"),
    "stray bar": (match("message: 'oops|'"), "matches every message"),
    "glob as image": (match("images: [a, '*/torch']"), 'images[1]: "*/torch" is not a valid RE2 expression'),
    "stray bar in an image": (match("images: ['a|']"), "matches every image"),
    "image that closes a group": (match("images: ['a)|(b', c]"), "not a valid RE2 expression"),
    "open quoting in an image": (match(r"images: ['\Qa', 'b\Qc\E']"), "needs a \\E"),
    "huge image expression": (match(r"images: ['\pL{900}']"), "too large"),
    "blank message": (match("message: ' '"), "only white space"),
}
