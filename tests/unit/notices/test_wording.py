from datetime import timedelta, timezone

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.chart import manual
from tests.unit.notices.messages import HOSTILE, NOON, live_markup, message, summary_of
from triage.notices.notice import Result
from triage.notices.outside.alert_labels import OWN_LABELS
from triage.notices.outside.alertmanager import LIFETIME, alert_for
from triage.notices.outside.webhook import body_for
from triage.notices.outside.wording import message_lines, summary_lines

PIECES = [*"<>@`*_~[]()!#&;:\\|\n\r\t -=\x00\u202e\ud800", "channel", "&#64;", "&commat;", "](", "http://a.b", "```"]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
URL = "https://chat.example.com/hook"


@given(TEXTS)
@example(HOSTILE)
@example("`" * 100_000)
def test_users_text_stays_text(text):
    fields = dict.fromkeys(("workload", "evidence", "fix", "hint", "note", "rule"), text)
    hostile = message(**fields, labels={"team": text})
    for summary in (summary_of(hostile), summary_of(hostile, hostile)):
        chat, alert = body_for(URL, summary)["text"], alert_for(summary, NOON)
        for shown in (chat, *alert["labels"].values(), *alert["annotations"].values()):
            assert not live_markup(shown)
            assert len(shown.encode()) < 16_000
        _, paragraph, _ = MarkdownIt().enable("strikethrough").parse(chat)
        assert {token.type for token in paragraph.children} <= {"text", "code_inline", "softbreak"}


def test_an_image_with_a_digest_can_still_be_copied():
    image = f"app@sha256:{'a' * 64}"
    assert f"Evidence: `{image}`" in message_lines(message(evidence=image))


def test_the_manuals_example_is_real():
    assert manual.examples(manual.page("notices.md"), "text") == ["\n".join(message_lines(message())) + "\n"]


@pytest.mark.parametrize(
    ("result", "action", "heading"),
    [
        (Result.AUDIT, "Report", "Would have been reported"),
        (Result.AUDIT, "FailJob", "Would have been ended"),
        (Result.REPORTED, "FailJob", "Reported"),
        (Result.WARNED, "FailJob", "Will be ended unless it recovers"),
        (Result.RECOVERED, "FailJob", "Recovered"),
        (Result.HELD, "FailJob", "Ending held"),
    ],
)
def test_the_headline_says_what_happened(result, action, heading):
    assert message_lines(message(result=result, action=action))[0] == f"{heading}: `job/train` in `ml` (MissingSecret)"


@pytest.mark.parametrize("note", ["", "FailJob will happen unless it recovers, not before 2026-01-01 12:00:00 UTC"])
def test_a_warning_gives_its_time_once_and_in_utc(note):
    warning = message(result=Result.WARNED, note=note, not_before=NOON.astimezone(timezone(timedelta(hours=2))))
    assert "\n".join(message_lines(warning)).count("2026-01-01 12:00:00 UTC") == 1


def test_a_summary_has_counts_names_the_earliest_ending_and_the_report():
    warnings = [
        message(name, result=Result.WARNED, not_before=NOON + timedelta(hours=n)) for n, name in enumerate("ab")
    ]
    assert summary_lines(summary_of(message("c", cause="MissingKey"), *reversed(warnings))) == [
        "Summary: 3 notices in `ml` since 2026-01-01 12:00:00 UTC",
        "Will be ended unless it recovers: 2 (MissingSecret)",
        "Ended: 1 (MissingKey)",
        "Earliest ending that is warned of: not before 2026-01-01 12:00:00 UTC",
        "Among them: `job/c`, `job/b`, `job/a`",
        "Details: `triage report -n ml`",
    ]


@pytest.mark.parametrize(("kind", "size"), [("notice", 1), ("summary", 2)])
def test_the_webhooks_keys_are_those_in_the_manual(kind, size):
    rows = manual.rows(manual.section("notices.md", "A webhook"))
    body = body_for(URL, summary_of(*(message() for _ in range(size))))
    assert body["kind"] == kind
    assert set(body) == {key for row in rows if row[1] in ("both", kind) for key in manual.code(row[0])}


def test_google_chat_is_sent_only_the_text():
    assert set(body_for("https://chat.googleapis.com/v1/spaces/a/messages?key=b", summary_of(message()))) == {"text"}


def test_routing_labels_get_valid_names_and_overwrite_none_of_ours():
    ours = alert_for(summary_of(plain := message()), NOON)["labels"]
    theirs = dict.fromkeys(OWN_LABELS, "x") | {"example.com/cost-centre": "x", "3d": "x"}
    labels = alert_for(summary_of(message(id=plain.id, labels=theirs)), NOON)["labels"]
    assert set(ours) == OWN_LABELS
    assert labels == ours | {f"label_{name}": "x" for name in (*OWN_LABELS, "3d")} | {"example_com_cost_centre": "x"}


def test_a_summarys_alert_has_the_labels_that_all_its_messages_share():
    labels = alert_for(summary_of(message(), message(cause="MissingKey")), NOON)["labels"]
    assert (labels["result"], labels["namespace"], labels.get("cause")) == ("ended", "ml", None)


@pytest.mark.parametrize(("hours_to_go", "ends"), [(-5, "12:30"), (2, "14:30")])
def test_an_alert_outlasts_its_warning_and_has_not_ended_when_it_is_sent_late(hours_to_go, ends):
    warning = message(result=Result.WARNED, time=NOON - 20 * LIFETIME, not_before=NOON + timedelta(hours=hours_to_go))
    alert = alert_for(summary_of(warning), NOON)
    assert (alert["startsAt"], alert["endsAt"]) == ("2026-01-01T12:00:00Z", f"2026-01-01T{ends}:00Z")
