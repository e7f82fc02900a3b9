"""Every policy in a fenced yaml block of the README and docs/ loads."""

import json
import re
import textwrap
from pathlib import Path

import pytest
import yaml

from testcluster.controller import policy
from triage.policy.reading import read_text

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def texts_in(page):
    """Each YAML document of the page, as written."""
    blocks = re.finditer(r"^( *)```ya?ml[^\n]*\n(.*?)^\1```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for block in blocks for text in re.split(r"(?m)^---\n", textwrap.dedent(block[2]))]


def documents_in(page):
    return [yaml.safe_load(text) for text in texts_in(page)]


def is_policy(document):
    return isinstance(document, dict) and "TriagePolicy" in str(document.get("kind"))


def policies_in(page):
    """Whole policies as they are written, and bare rules inside a policy of their own."""
    for text, document in zip(texts_in(page), documents_in(page), strict=True):
        rules = document.get("spec", document).get("rules") if isinstance(document, dict) else document
        if is_policy(document):
            yield text
        elif isinstance(rules, list) and any(isinstance(rule, dict) and "match" in rule for rule in rules):
            yield json.dumps(policy(rules, "docs"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_policy_on_the_page_loads(page):
    for text in policies_in(page):
        loaded = read_text(text, page.name)
        assert loaded.policies, (loaded.errors, text)


def test_policies_and_bare_rules_are_found_and_a_broken_one_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```yaml\nkind: Job\n---\nkind: TriagePolicy\n```\n"
        "1. In a list:\n\n   ```yaml\n   - {match: {causes: [MissingSecret]}, action: Skip}\n   ```\n"
        "```yaml\nrules:\n  - {match: {causes: [Typo]}, action: Skip}\n```\n"
    )
    assert [bool(read_text(text, page.name).policies) for text in policies_in(page)] == [False, True, False]


def test_each_recipe_has_a_policy():
    page = ROOT / "docs/recipes.md"
    assert len(list(policies_in(page))) == page.read_text().count("\n## ") > 0
