import json

import pytest
import yaml

from tests.unit.policy.reading.samples import FULL, HEAD, exit_codes, match, policy, rule
from triage.policy.reading import read_text

DATA = yaml.safe_load(FULL)
FROM_SERVER = DATA | {
    "metadata": DATA["metadata"]
    | {"uid": "1", "creationTimestamp": None, "managedFields": [{"fieldsV1": {"f:a": {}}}]},
    "status": {"rules": 2},
}

SAVED = {
    "BOM": FULL.encode("utf-8-sig"),
    "UTF-16": FULL.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE with BOM": ("\ufeff" + FULL).encode("utf-16-be"),
    "UTF-16 LE without BOM": FULL.encode("utf-16-le"),
    "UTF-32": FULL.encode("utf-32"),
    "CRLF": FULL.replace("\n", "\r\n").encode(),
    "CR": FULL.replace("\n", "\r").encode(),
    "no last newline": FULL.rstrip().encode(),
    "empty documents": f"---\n# nothing\n---\n{FULL}...\n---\n".encode(),
    "joined files": b"# first\n---\n" + FULL.encode("utf-8-sig"),
    "directive": f"%YAML 1.1\n---\n{FULL}".encode(),
    "older booleans": FULL.replace("true", "yes").replace("false", "Off").encode(),
    "quoted numbers": FULL.replace("42", '"42"').replace(": 2", ": '2'").encode(),
    "seconds": FULL.replace("1h30m", "5400s").encode(),
    "JSON": json.dumps(DATA).encode(),
    "compact JSON": json.dumps(DATA, separators=(",", ":")).encode(),
    "JSON with tabs": json.dumps(DATA, indent="\t").replace("/", "\\/").encode(),
    "kubectl get": json.dumps({"apiVersion": "v1", "kind": "List", "items": [FROM_SERVER], "metadata": {}}).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    loaded = read_text(SAVED[name], "a")
    assert loaded.errors == ()
    assert loaded.policies == read_text(FULL, "a").policies


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n---\n", "{kind: List, items: []}"])
def test_a_file_may_hold_nothing(text):
    loaded = read_text(text, "a")
    assert loaded.policies == loaded.errors == ()


@pytest.mark.parametrize("name", ["no", "123", "007", "1e3", "true", "2026-01-01"])
def test_a_name_is_the_text_that_was_written(name):
    assert read_text(policy(namespace=name), "a").policies[0].namespace == name


def test_a_label_value_is_the_text_that_was_written():
    (read,) = read_text(match("selector: {matchLabels: {v: 1.10}}"), "a").policies
    assert read.rules[0].match.selector.matches({"v": "1.10"})


def test_anchors_and_merges_are_expanded():
    text = policy("""
  rules:
    - &base {name: a, action: FailJob, after: 9m, match: &faults {causes: [Evicted]}}
    - {<<: *base, name: b, action: FailPod}
    - {<<: [{after: 1m}, *base], name: c, match: *faults}""")
    rules = read_text(text, "a").policies[0].rules
    assert [(each.name, each.action, each.after.seconds) for each in rules] == [
        ("a", "FailJob", 540),
        ("b", "FailPod", 540),
        ("c", "FailJob", 60),
    ]
    assert all(each.match.causes == {"Evicted"} for each in rules)


BOMB = "a: &a [x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{f'*{last}, ' * 9}]\n" for last, name in zip("abcdefgh", "bcdefghi", strict=True)
)
COSTLY = "".join(f"  - {{name: r{n}, action: Skip, match: {{message: '{n}.{{999}}'}}}}\n" for n in range(60))

REFUSED = {
    "tab": (FULL.replace("  mode: Audit", "\tmode: Audit"), 7, "tab"),
    "pasted indent": (FULL.replace("  paused", "\xa0 paused"), 8, "U+00A0"),
    "pasted space": (FULL.replace("paused: ", "paused:\xa0"), 8, "U+00A0"),
    "hidden line break": (FULL.replace("for now", "\u2028  paused: false"), 7, "U+2028"),
    "Windows-1252": (FULL.replace("🚀", "").encode("cp1252"), 22, "save the file as UTF-8"),
    "half a character": (rule(r'action: Skip, hint: "\ud83d"'), 4, "half of a character"),
    "wild escape": (rule(r'action: Skip, hint: "\UFFFFFFFF"'), 4, "invalid YAML"),
    "backslash": (match(r'message: "\d"'), 4, "single quotes"),
    "duplicate key": (FULL + "      action: Skip\n", 34, 'duplicate key "action", first given on line 33'),
    "missing separator": (policy() + policy(), 6, '"---" missing'),
    "late merge": (rule("action: Skip, <<: {action: FailJob}"), 4, 'put "<<" first'),
    "merge of text": (rule("<<: base"), 4, "takes a mapping"),
    "tag": (match("message: !important x"), 4, "tag"),
    "undefined alias": (match("message: *oops"), 4, "alias"),
    "alias in itself": ("a: &a [*a]", 1, "alias"),
    "template": (HEAD + "kind: {{ kind }}", 2, "template"),
    "merge conflict": (FULL + "<<<<<<< HEAD\na: b\n=======\n", 34, "merge conflict"),
    "code fence": (f"```yaml\n{FULL}```\n", 1, "code fence"),
    "JSON comment": ('{\n// note\n"a": 1,\n"b": [}', 2, "JSON has none"),
    "octal": (exit_codes("042"), 4, "octal"),
    "array": (json.dumps([DATA]), 1, "put them in a List"),
    "nested List": ("{kind: List, items: [{kind: List, items: []}]}", 1, "another List"),
    "size": ("#" * (256 * 1024 + 1), 1, "limit of 256 KiB"),
    "documents": ("---\na: 1\n" * 201, 402, "limit of 200 documents"),
    "nesting": ("[" * 5000, 1, "limit of 20 levels"),
    "nesting by alias": (f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 15}*a{']' * 15}", 2, "limit of 20 levels"),
    "values": ("[" + "a, " * 10_000, 1, "limit of 10,000"),
    "alias expansion": (BOMB, 5, "aliases expand"),
    "costly expressions": (policy("\n  rules:\n" + COSTLY), 65, "RE2 instructions"),
    "errors": (policy("{" + ", ".join(f"k{n}: 1" for n in range(500)) + "}"), 0, "stopped after 100 errors"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_ambiguous_mistaken_or_too_big_is_refused_with_its_cause(name):
    content, line, cause = REFUSED[name]
    loaded = read_text(content if isinstance(content, bytes) else content.encode(), "a")
    assert loaded.policies == ()
    assert any(error.line == line and cause in error.message for error in loaded.errors), loaded.errors[:3]
