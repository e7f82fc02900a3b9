"""Where YAML 1.1, YAML 1.2 and JSON differ, each form keeps one meaning."""

import json
from io import BytesIO

import msgspec
import pytest

from triage.policy.reading.problems import Problems
from triage.yaml.decoding import read_as_utf8
from triage.yaml.dumps import split_dump
from triage.yaml.errors import UnreadableError
from triage.yaml.nodes import Items, Scalar
from triage.yaml.parsing import parse


def texts(node):
    if isinstance(node, Scalar):
        return node.text
    if isinstance(node, Items):
        return [texts(item) for item in node.items]
    return {key: texts(value) for key, value in node.values.items()}


def as_tree(data):
    problems = Problems("a")
    documents = parse(data, problems.add).documents
    if problems:
        first = problems.in_order()[0]
        raise UnreadableError(first.line, first.message)
    return [texts(document) for document in documents]


def as_dump(data):
    documents = split_dump(read_as_utf8(BytesIO(data)), lambda data, type_: msgspec.json.decode(data, type=type_))
    return [json.loads(bytes(document)) for document in documents]


A_B = [{"a": "b"}]
IN_BOTH = {
    "a question mark between brackets": ("{a: colou?r}", [{"a": "colou?r"}]),
    "a URL between brackets": ("a: [http://x:1/y?z]", [{"a": ["http://x:1/y?z"]}]),
    "no space after a quoted key": ('a: {"b":c}', [{"a": {"b": "c"}}]),
    "an escaped slash": (r'a: "x\/y"', [{"a": "x/y"}]),
    "escaped line breaks": (r'a: "\N\L\P"', [{"a": "\x85\u2028\u2029"}]),
    "a surrogate pair in JSON": (r'{"a": "\ud83d\ude80"}', [{"a": "🚀"}]),
    "tabs in and around JSON": ('\t{\n\t"a":\t"b"\n}\t\n\t', A_B),
    "tabs between brackets": ("{a:\tb\t}", A_B),
    "version 1.1": ("%YAML 1.1\n---\na: b", A_B),
    "version 1.2": ("%YAML 1.2\n---\na: b", A_B),
    "a tag": ("a: !!str b", A_B),
    "a declared tag": ("%TAG !e! tag:yaml.org,2002:\n---\na: !e!str b", A_B),
    "an anchor given twice": ("a: [&x b, &x c, *x]", [{"a": ["b", "c", "c"]}]),
    "a merge": ("<<: [{a: b}, {a: c}]", A_B),
    "carriage returns": ("a: |\r  b\r  c\r", [{"a": "b\nc\n"}]),
    "a byte order mark after a join": ("a: b\n---\n\ufeffa: b", A_B * 2),
    "a long explicit key": (f"? {'k' * 2000}\n: b", [{"k" * 2000: "b"}]),
}
IN_A_TREE = {
    "a colon before a comma or bracket": ("{a: Error:, b: [c:]}", [{"a": "Error:", "b": ["c:"]}]),
    "a colon that starts text": ("{a: :b, c: [::1]}", [{"a": ":b", "c": ["::1"]}]),
    "an anchor with odd characters": ("a: &é.x/y:z b\nc: *é.x/y:z", [{"a": "b", "c": "b"}]),
    "a surrogate pair in YAML": (r'a: "\ud83d\ude80"', [{"a": "🚀"}]),
    "an empty key on a line": ("a: b\n: c", [{"a": "b", "": "c"}]),
    "an empty key between braces": ("a: {:b}\nc: {d: e, : f}", [{"a": {"": "b"}, "c": {"d": "e", "": "f"}}]),
    "a document after three dots": ("a: b\n...\na: b", A_B * 2),
    "an unknown directive": ("%A.B:C d\n---\na: b", A_B),
    "a tag with a third mark": ("a: !!!str b", A_B),
}


@pytest.mark.parametrize("name", IN_BOTH | IN_A_TREE)
def test_a_tree_has_what_was_written(name):
    text, expected = (IN_BOTH | IN_A_TREE)[name]
    assert as_tree(text.encode()) == expected


@pytest.mark.parametrize("name", IN_BOTH)
def test_a_dump_has_what_was_written(name):
    text, expected = IN_BOTH[name]
    assert as_dump(text.encode()) == expected


@pytest.mark.parametrize("read", [as_tree, as_dump])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_is_read_with_or_without_its_mark(read, mark, encoding):
    assert read(f"{mark}a: é🚀\n".encode(encoding)) == [{"a": "é🚀"}]


@pytest.mark.parametrize("read", [as_tree, as_dump])
@pytest.mark.parametrize(
    ("data", "line", "advice"),
    [
        (b"a:\n\t- b\n", 2, "use spaces"),
        (b"a: b\n<<<<<<< HEAD\nc: d\n=======\n", 2, "merge conflict"),
        (b"```yaml\na: b\n```\n", 1, "code fence"),
        (b"// note\na: b\n", 1, "comments start with"),
        (b'a: b\nc: "\\d"\n', 2, "single quotes"),
        (b"a: b\nc: d: e\n", 2, "in quotes"),
        (b"a: [b,\n c\n }", 3, "starts on line 1"),
        (b"a: b\n" + b"k" * 2000 + b": c", 2, "expected ':'"),
        (b"a: b\n... c: d", 2, "invalid YAML"),
        (b"a: & b", 1, "invalid YAML"),
        (b"\xef\xbb\xbfa: b\nc: \xe9\n", 2, "byte 0xe9 is not valid UTF-8"),
        (b"\x1f\x8b\x08\x00\xff", 1, "compressed"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_mistake_gets_the_same_line_and_advice_in_a_tree_and_a_dump(read, data, line, advice):
    with pytest.raises(UnreadableError, match=advice) as raised:
        read(data)
    assert raised.value.line == line


@pytest.mark.parametrize("char", "\x85\u2028\u2029")
def test_a_tree_refuses_a_character_that_ends_a_line_only_in_yaml_1_1(char):
    with pytest.raises(UnreadableError, match="invisible character"):
        as_tree(f"a: b # c{char}d: e".encode())
