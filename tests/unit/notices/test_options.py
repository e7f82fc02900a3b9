"""The flags that say where notices go."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from triage.cli.main import main
from triage.cli.notice_options import with_notice_options
from triage.notices.outside.urls import url_in_file

URL = "https://chat.example.com/s3cret"


def options(*flags):
    given = []
    click.command()(with_notice_options(lambda notice_options: given.append(notice_options)))(
        flags, standalone_mode=False
    )
    return given[0]


def refusal(*flags):
    """The kubeconfig does not exist, so that a flag which is wrongly accepted starts nothing."""
    result = CliRunner().invoke(main, ["run", "--kubeconfig=/nonexistent", *flags], catch_exceptions=False)
    assert result.exit_code == 2
    assert "s3cret" not in result.output
    return result.output


@pytest.mark.parametrize("end", ["", "/", "/api/v2/alerts", "/api/v2/alerts/"])
@pytest.mark.parametrize("base", ["http://am:9093", "https://me:s3cret@[::1]/prefix"])
def test_each_spelling_of_an_alertmanagers_url_is_one_destination(base, end):
    given = options(f"--alertmanager-url={base}{end}", f"--alertmanager-url={base}")
    assert given.alertmanager_urls == (f"{base}/api/v2/alerts",)
    assert "s3cret" not in repr(given)


@pytest.mark.parametrize(
    ("flag", "value", "said"),
    [
        ("--alertmanager-url", "", "is empty"),
        ("--alertmanager-url", "s3cret:9093", "does not begin with http"),
        ("--alertmanager-url", "http://me:s3cret/@am", "no valid host and port"),
        ("--alertmanager-url", "http://[s3cret", "no valid host and port"),
        ("--alertmanager-url", "http://am/#/s3cret", "base URL"),
        ("--alertmanager-url", "http://a,http://s3cret", "repeat the option"),
        ("--webhook-url-file", URL, "no such file"),
        ("--webhook-url-file", "", "no such file"),
        ("--webhook-url-file", URL + "x" * 5000, "file"),
        ("--routing-label", "team,owner", "is not a label key"),
        ("--routing-label", "x" * 64, "is not a label key"),
        ("--routing-label", URL, "is not a label key"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_value_is_refused_without_showing_a_url(flag, value, said):
    output = refusal(f"{flag}={value}")
    assert flag in output
    assert said in output


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["", "\n", " \r\n\r\n"])
def test_the_url_file_is_read_as_editors_save_it(tmp_path, encoding, end):
    (path := tmp_path / "url").write_bytes((URL + end).encode(encoding))
    assert url_in_file(options(f"--webhook-url-file={path}").webhook_url_file) == URL


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"\n", "is empty"), (b'"URL"', "begin with"), (b"URL\nURL", "second line"), (b"URL\xff", "not ASCII")],
)
def test_a_bad_url_file_is_refused(tmp_path, content, said):
    Path(tmp_path, "url").write_bytes(content.replace(b"URL", URL.encode()))
    assert said in refusal(f"--webhook-url-file={tmp_path}/url")


def test_routing_labels_are_bounded_and_stay_distinct_in_an_alert():
    assert options("--routing-label=a.b/c", "--routing-label=a.b/c").routing_labels == ("a.b/c",)
    assert "would both be a_b" in refusal("--routing-label=a.b", "--routing-label=a-b")
    assert "at most 10" in refusal(*(f"--routing-label=k{n}" for n in range(11)))
