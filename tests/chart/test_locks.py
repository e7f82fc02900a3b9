import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.chart.helm import CHART, ROOT, documents

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def pins(name):
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


def test_the_image_has_the_versions_that_are_tested():
    assert pins("requirements.txt").items() <= pins("requirements-dev.txt").items()


@pytest.mark.parametrize(
    ("lock", "wanted"),
    [
        ("requirements.txt", PROJECT["project"]["dependencies"]),
        ("requirements-build.txt", PROJECT["build-system"]["requires"]),
    ],
)
def test_the_locks_satisfy_pyproject_and_name_no_index(lock, wanted):
    for requirement in map(Requirement, wanted):
        assert pins(lock)[canonicalize_name(requirement.name)] in requirement.specifier
    assert "://" not in (ROOT / lock).read_text()


def test_the_chart_is_for_this_version():
    [chart] = documents((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == PROJECT["project"]["version"]
