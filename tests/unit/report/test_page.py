"""The HTML report, in a real browser."""

import re
import struct

import pytest

from testcluster import chromium
from tests.chart.prometheus import program
from tests.unit.report.records import hostile, record, summed
from triage.cli.rendering import markup
from triage.cli.rendering.report_page import report_page
from triage.cli.rendering.report_words import OUTCOMES

PHONE, TABLET, DESKTOP = 360, 961, 1280  # TABLET is the narrowest at which tables keep their columns.
SHOWN = "namespace name workload rule cause outcome state evidence fix hint note key value resume suspect"
ELEMENTS = "[...document.querySelectorAll('*')].map(each => [each.localName, ...each.getAttributeNames()].join())"
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
CUT_OFF = "[...document.querySelectorAll('article')].filter(each => each.scrollWidth > each.clientWidth).length"


def attack(field):
    return f"""{field}"'></title></svg><script>ran=1</script><img src=x onerror="ran=1">&amp;{"W" * 80}"""


def without_policy(page):
    """Escaping must be enough by itself."""
    bare, removed = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
    assert removed == 1
    return bare


def hostile_page(text=attack):
    return report_page(summed(hostile(text), namespace=text("namespace")))


@pytest.fixture(scope="module")
def browser():
    program("chromium")
    with chromium.browser() as opened:
        yield opened


@pytest.fixture
def show(browser, tmp_path):
    def show(page, width=PHONE):
        (tmp_path / "page.html").write_text(page, "utf-8")
        browser.open(tmp_path / "page.html", width)
        return browser

    return show


def test_hostile_text_runs_nothing_adds_nothing_and_is_shown_as_it_is(show):
    harmless = show(without_policy(hostile_page(str))).evaluate(ELEMENTS)

    browser = show(without_policy(hostile_page()))

    assert browser.evaluate("window.ran") is None
    assert browser.evaluate(ELEMENTS) == harmless
    assert [url.rpartition("/")[2] for url in browser.requests] == ["page.html"]
    text = browser.evaluate("document.body.innerText")
    assert [field for field in SHOWN.split() if attack(field) not in text] == []


def test_without_escaping_the_attack_works_and_the_policy_alone_still_stops_its_script(show, monkeypatch):
    harmless = show(without_policy(hostile_page(str))).evaluate(ELEMENTS)
    monkeypatch.setattr(markup, "escape", str)

    browser = show(without_policy(hostile_page()))

    assert browser.evaluate("window.ran") == 1
    assert browser.evaluate(ELEMENTS) != harmless
    assert len(browser.requests) > 1
    assert show(hostile_page()).evaluate("window.ran") is None


@pytest.mark.parametrize("width", [PHONE, TABLET, DESKTOP])
def test_long_text_and_every_column_fit_the_window(show, width):
    browser = show(report_page(summed([*hostile(attack), *(record(outcome=each) for each in OUTCOMES)])), width)
    browser.evaluate("document.querySelector('details').open = true")

    assert (browser.evaluate("innerWidth"), browser.evaluate(OVERFLOW), browser.evaluate(CUT_OFF)) == (width, 0, 0)


def test_the_widest_table_that_keeps_its_columns_fits_the_window(show):
    outcomes = ("Suspended", "WouldSuspend", "Withdrawn", "Reported", "WouldReport", "Warned")
    browser = show(report_page(summed([record(outcome=each, rule="W" * 80) for each in outcomes])), TABLET)

    assert (browser.evaluate("document.querySelectorAll('.blocks').length"), browser.evaluate(OVERFLOW)) == (0, 0)


@pytest.mark.parametrize(("since", "apart"), [("7d", 50_000), ("5m", 5), ("365d", 2_600_000), ("1d", 7000)])
def test_a_phone_shows_coloured_bars_and_time_labels_that_do_not_touch(show, since, apart):
    records = [record(since=(n + 1) * apart, time=n * apart, until=n * apart) for n in range(12)]
    browser = show(report_page(summed(records, since)))

    colours = browser.evaluate("[...document.querySelectorAll('rect.Ended')].map(each => getComputedStyle(each).fill)")
    edges = browser.evaluate(
        "[...document.querySelector('svg').querySelectorAll('[text-anchor=middle]')]"
        ".map(each => each.getBoundingClientRect()).filter(box => box.width).flatMap(box => [box.left, box.right])"
    )
    assert set(colours) == {"rgb(213, 94, 0)"}
    assert len(edges) >= 4
    assert [0, *edges, PHONE] == sorted([0, *edges, PHONE])


@pytest.mark.usefixtures("browser")
def test_a_screenshot_has_the_size_that_was_asked_for(tmp_path):
    (tmp_path / "page.html").write_text(report_page(summed([record()])), "utf-8")

    chromium.screenshot(tmp_path / "page.html", tmp_path / "page.png", PHONE, 500, scale=2)

    assert struct.unpack(">II", (tmp_path / "page.png").read_bytes()[16:24]) == (720, 1000)
