"""Finds Prometheus' programs, and gives it the chart's alerts."""

import json
import os
import shutil

import pytest

from tests.chart.helm import only, render

JOB = "triage/pod-triage"


def program(name):
    if found := shutil.which(name):
        return found
    give_up = pytest.fail if os.environ.get("TRIAGE_REQUIRE_NODE") == "1" else pytest.skip
    package = "prometheus" if name == "promtool" else name
    return give_up(f"needs {name}: as root, run `python -m testcluster install --with {package}`")


def alert_groups(**values):
    return only(render(prometheusRule={"enabled": True, **values}), "PrometheusRule")["spec"]["groups"]


def write_rules(path, groups):
    path.write_text(json.dumps({"groups": groups}))
    return path
