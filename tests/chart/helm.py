"""Runs helm on the chart, and reads what it renders."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import yaml

from testcluster import conda

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/pod-triage"
MONITORING = {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "grafanaDashboard")}


class HelmError(Exception):
    pass


@cache
def _program():
    return shutil.which("helm", path=os.pathsep.join(map(str, conda.install_kubernetes(conda.kubernetes_version()))))


def helm(*arguments, values=None):
    command = [_program(), *map(str, arguments), *([] if values is None else ["--values=-"])]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result.stdout


def documents(text):
    return [each for each in yaml.safe_load_all(text) if each]


def render(**values):
    """The objects of a release named pod-triage in the namespace `triage`."""
    return documents(helm("template", "pod-triage", CHART, "--namespace=triage", values=values))


def only(objects, kind, name=None):
    [found] = [each for each in objects if each["kind"] == kind and name in (None, each["metadata"]["name"])]
    return found
