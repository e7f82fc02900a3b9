"""How much memory a dump takes, and what is said when there is not enough."""

import json
import subprocess
import sys
import tracemalloc
from io import BytesIO
from pathlib import Path

import pytest

from tests.unit.cli.dumping import entries, explain, listed, stuck, triage, wire
from triage.explain.contents import Contents
from triage.explain.dumps import DumpError, read_dump

ROCKET = "🚀"


def config_maps(count, first="", each=""):
    texts = ["x" * 10_000 + each + ("" if number else first) for number in range(count)]
    return [{"kind": "ConfigMap", "metadata": {"name": f"c{n}"}, "data": {"a": text}} for n, text in enumerate(texts)]


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


FORMS = {
    "a JSON list": lambda items: as_json({"kind": "List", "items": items}),
    "JSON objects in a row": lambda items: "\n".join(map(as_json, items)),
    "a YAML list": lambda items: "kind: List\nitems:\n" + "".join(f"- {as_json(each)}\n" for each in items),
    "YAML documents": lambda items: "".join(f"---\n{as_json(each)}\n" for each in items),
    "YAML files that were joined": lambda items: "".join(f"---\n\ufeff{as_json(each)}\n" for each in items),
}


def peak(data):
    """The most memory that reading took, and the error that it ended with."""
    error = None
    tracemalloc.start()
    try:
        read_dump(BytesIO(data), "dump", Contents())
    except DumpError as raised:
        error = str(raised)
    finally:
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return most, error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be"])
@pytest.mark.parametrize("where", ["first", "each"])
@pytest.mark.parametrize("form", FORMS)
def test_memory_depends_on_neither_the_characters_nor_the_encoding(form, where, encoding):
    plain, _ = peak(FORMS[form](config_maps(400)).replace("\ufeff", "").encode("ascii"))
    most, error = peak(FORMS[form](config_maps(400, **{where: ROCKET})).encode(encoding))
    assert error is None
    assert most < 1.15 * plain


def test_nor_does_it_for_a_dump_that_was_cut_off():
    data = FORMS["a JSON list"](config_maps(400, ROCKET)).encode()[:-100]
    most, error = peak(data)
    assert "cut off" in error
    assert most < 2.5 * len(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_may_lie_across_two_reads(shift, encoding):
    dump = " " * shift + as_json(listed(stuck(annotations={"a": ROCKET * 40_000}), stuck(f"b{ROCKET}")))
    assert {each["name"] for each in entries(dump.encode(encoding))} == {"pod", f"b{ROCKET}"}


def test_a_bad_byte_far_into_a_dump_is_given_its_line():
    assert "<stdin>:50001: byte 0xe9 is not valid UTF-8" in explain("# é\n".encode() * 50_000 + b"\xe9\n").stderr


@pytest.mark.parametrize("between", ["\ufeff", "\xa0", "\r\n\u2028\u3000"])
def test_any_space_may_stand_between_json_documents(between):
    assert len(entries(between.join(as_json(wire(stuck(name))) for name in ("à", "b")) + between)) == 2


LIMITED = """
import resource, sys
import triage.cli.explain, triage.yaml.json_values
from triage.cli.main import main
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int(sys.argv[1]) * 2**20,) * 2)
main(["explain", "-f", "dump"])
"""


@pytest.mark.parametrize(
    ("form", "spare_mib"),
    [("a JSON list", 10), ("JSON objects in a row", 30), ("a YAML list", 30), ("a YAML list", 55)],
)
def test_running_out_of_memory_gives_one_line_with_what_to_do(form, spare_mib):
    Path("dump").write_text(FORMS[form](config_maps(2000)))
    command = [sys.executable, "-c", LIMITED, str(spare_mib)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("Error: out of memory: the dump is too large")
    assert "one namespace at a time" in line


@pytest.mark.parametrize("error", [MemoryError(), ExceptionGroup("tasks", [MemoryError()])], ids=["plain", "in a task"])
def test_so_it_does_in_the_other_commands(monkeypatch, error):
    def exhausted(_):
        raise error

    monkeypatch.setattr("triage.controller.policy_files.PolicyFiles.load", exhausted)
    result = triage("run")
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: out of memory: this process needs more")
