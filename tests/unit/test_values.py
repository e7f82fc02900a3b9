"""Durations, quantities and other people's text."""

from datetime import timedelta

import pytest

from tests.unit import builders as b
from triage.durations import format_duration, parse_duration
from triage.objects.quantity import parse_quantity
from triage.text import printable


@pytest.mark.parametrize(("text", "seconds"), [("0", 0), ("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("500ms", 0.5)])
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "5", "5 m", "-5m", "5M", "1h30", "5m\n", "400d"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"not a duration|longer than"):
        parse_duration(text)


@pytest.mark.parametrize("text", ["0s", "45s", "5m", "1d2h3m4s"])
def test_a_duration_is_written_as_it_is_read(text):
    assert format_duration(parse_duration(text)) == text


@pytest.mark.parametrize(
    ("text", "amount"), [("500m", 0.5), ("2Gi", 2**31), ("1E", 1e18), ("1e3", 1000), (2, 2), ("lots", 0), ("1e999", 0)]
)
def test_quantities(text, amount):
    assert parse_quantity(text) == amount


def test_a_pod_requests_its_containers_and_sidecars_together_or_its_largest_init_container():
    def asking(name, cpu, memory, **fields):
        return {"name": name, "resources": {"requests": {"cpu": cpu, "memory": memory}}, **fields}

    containers = {
        "containers": [asking("a", "1", "1k"), asking("b", "1", "1k")],
        "initContainers": [asking("init", "1", "9k"), asking("proxy", "500m", "0", restartPolicy="Always")],
    }

    assert b.pod(spec=containers).spec.requests() == {"cpu": 2.5, "memory": 9000}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("two\r\nlines\n", "two lines"),
        ("\x1b[31mred\x1b[0m \x1b]0;title\x07", "red ]0;title"),
        ("a\u202eb\x9bc\x00", "a b c"),
        ("größe 模型", "größe 模型"),
        ("é" * 100, "é" * 13 + "..."),
    ],
)
def test_text_is_made_one_bounded_plain_line(text, shown):
    assert printable(text, 30) == shown
