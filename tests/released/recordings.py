"""Finds what was recorded from each release. Every folder here is one, named by its commit."""

import json
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))


def recorded(file, *keys):
    """Test parameters for each entry of a JSON object in every release: the file's folder, the key and the value."""
    params = []
    for release in RELEASES:
        entries = json.loads((release / file).read_text())
        for key in keys:
            entries = entries[key]
        folder = (release / file).parent
        params += [pytest.param(folder, name, value, id=f"{release.name}-{name}") for name, value in entries.items()]
    assert params, f"nothing is recorded in {file}"
    return params
