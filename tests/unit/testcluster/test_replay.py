from itertools import islice

import pytest

from testcluster import workloads
from testcluster.replay import recordings
from testcluster.replay.player import with_repeats
from testcluster.replay.record import specs
from testcluster.replay.scenarios import recognise

TRACKS = recordings.load()


def scenario_of(spec, existing=("the-present",)):
    pod = {"metadata": {"name": "p", "namespace": "n", "uid": "u"}, "spec": spec}
    return recognise(pod, lambda kind, name: {"data": {"token": ""}} if name in existing else None)


def test_every_scenario_is_recorded():
    assert {scenario_of(spec).name for spec in specs()} == {name for name, _ in TRACKS}


@pytest.mark.parametrize("spec", list(specs()), ids=lambda spec: scenario_of(spec).name)
def test_every_blank_is_filled_and_every_ending_finishes_the_pod(spec):
    scenario = scenario_of(spec)
    for track in ("deadline", "deletion") if (scenario.name, "deadline") in TRACKS else ("start",):
        statuses = [frame["status"] for frame in TRACKS[scenario.name, track] if "status" in frame]
        assert statuses[-1]["phase"] in ("Failed", "Succeeded")
    frames = [frames for (name, _), frames in TRACKS.items() if name == scenario.name]
    assert "the-" not in str(frames)
    assert "${" not in str(recordings.fill_in(frames, scenario, 0, 0))


def test_a_fault_clears_when_its_object_exists():
    assert scenario_of(workloads.missing_secret("s")).name == "missing_secret"
    assert scenario_of(workloads.missing_secret("s"), existing=["s"]).name == "succeeds"


@pytest.mark.parametrize(
    "spec",
    [
        workloads.succeeds("localhost:5000/app:1"),
        workloads.pod_spec(workloads.container("cat /etc/hosts")),
        workloads.pod_spec(workloads.container(), workloads.container(name="helper")),
    ],
)
def test_what_was_not_recorded_is_not_guessed(spec):
    assert scenario_of(spec) is None


@pytest.mark.parametrize(("name", "low", "high"), [("missing_secret_volume", 121, 123), ("missing_secret", 10, 20)])
def test_failures_repeat_at_the_kubelets_pace(name, low, high):
    frames = islice(with_repeats(TRACKS[name, "start"]), 60)
    times = [frame["at"] for frame in frames if frame.get("event", {}).get("type") == "Warning"]
    assert low <= times[-1] - times[-2] <= high
