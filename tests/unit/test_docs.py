"""The docs keep up with the code."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from triage.cli.run import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_page_of_causes_is_what_the_table_gives():
    made = subprocess.run([sys.executable, ROOT / "docs/make_causes.py"], capture_output=True, text=True, check=True)

    assert (ROOT / "docs/causes.md").read_text() == made.stdout


@pytest.mark.parametrize("flag", [option.opts[0] for option in run.params])
def test_every_flag_of_run_is_documented(flag):
    assert flag.removeprefix("--") in (ROOT / "docs/running.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
