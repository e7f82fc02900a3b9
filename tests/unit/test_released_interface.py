"""The flags, JSON keys and metrics of every earlier release are still there. More may have been added."""

import json
from copy import copy

import click
import pytest
from click.testing import CliRunner
from prometheus_client import generate_latest
from prometheus_client.metrics import MetricWrapperBase
from prometheus_client.parser import text_string_to_metric_families

from tests.released.recordings import RELEASES, recorded
from triage.cli.main import main
from triage.telemetry.metrics import Health, Metrics, Stuck


def flags_of(command):
    """Every spelling of every flag of a command such as `triage run`."""
    context = click.Context(main, **main.context_settings)
    name = command.removeprefix("triage").strip()
    found = main.get_command(context, name) if name else main
    assert found, f"{command} is gone"
    found = copy(found)
    found._help_option = None  # click caches it, without -h if a test has used the command apart from `triage`
    flags = {}
    for param in (each.to_info_dict() for each in found.get_params(click.Context(found, context))):
        if param["param_type_name"] == "option":
            for flag in param["opts"] + param["secondary_opts"]:
                flags[flag] = {
                    "sameAs": max(param["opts"] if flag in param["opts"] else param["secondary_opts"], key=len),
                    "takes": "nothing" if param["is_flag"] else "values" if param["multiple"] else "a value",
                    "default": param["default"],
                    "choices": list(param["type"].get("choices", ())),
                }
    return flags


def metrics_in(scrape):
    """The type and labels of each of our own metrics that has a sample."""
    return {
        family.name + ("_total" if family.type == "counter" else ""): {
            "type": family.type,
            "labels": sorted({label for sample in family.samples for label in sample.labels}),
        }
        for family in text_string_to_metric_families(scrape)
        if family.name.startswith("triage_") and family.samples
    }


@pytest.fixture(scope="module")
def exported():
    """The metrics of a leader that has a sample for each."""
    policies, held = [("ml", "training", True)], {("ml", "budget"): 1}
    health = Health(True, 0, {"pods": 1}, policies, held, ["MissingSecret"], {"ml": 1})
    metrics = Metrics(lambda: health)
    metrics.set_leading(True)
    metrics.update_stuck(None, Stuck("ml", (("ConfigIssue", "MissingSecret"),), (("cpu", 1),)))
    for metric in vars(metrics).values():
        # The client has no public way to ask for the labels of a metric that has no sample yet.
        if isinstance(metric, MetricWrapperBase) and metric._labelnames:
            metric.labels(*metric._labelnames)
    return metrics_in(generate_latest(metrics.registry).decode())


@pytest.mark.parametrize(("folder", "command", "then"), recorded("interface.json", "flags"))
def test_a_command_keeps_its_flags_with_their_defaults_and_choices(folder, command, then):
    now = flags_of(command)

    assert then.keys() <= now.keys()
    for flag, was in then.items():
        kept = [choice for choice in was["choices"] if choice in now[flag]["choices"]]
        assert now[flag] | {"choices": kept} == was, flag


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_every_entry_of_explain_keeps_its_keys(release):
    keys = json.loads((release / "interface.json").read_text())["explainKeys"]

    result = CliRunner().invoke(main, ["explain", "-f", str(release / "objects/workloads.json"), "-o", "json"])

    entries = json.loads(result.stdout)
    assert entries
    assert [key for entry in entries for key in keys if key not in entry] == []


@pytest.mark.parametrize(("folder", "name", "then"), recorded("interface.json", "metrics"))
def test_a_metric_keeps_its_type_and_labels(exported, folder, name, then):
    assert exported[name]["type"] == then["type"]
    assert set(exported[name]["labels"]) >= set(then["labels"])
