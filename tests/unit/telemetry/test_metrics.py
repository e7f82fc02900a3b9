from dataclasses import replace
from types import SimpleNamespace

import pytest

from triage.telemetry import metrics as module
from triage.telemetry.metrics import MOST_POLICIES_PER_NAMESPACE, MOST_SERIES_PER_NAMESPACE, Health, Metrics, Stuck

SECRET = ("ConfigIssue", "MissingSecret")
GPUS = Stuck("ml", (SECRET,), (("nvidia.com/gpu", 8),))


class Replica:
    def __init__(self):
        self.health = Health(True, 0, {"pods": 1}, [], {}, [], {})
        self.metrics = Metrics(lambda: self.health)
        self.metrics.set_leading(True)
        self.now = 0

    def lead(self, leading):
        self.health = replace(self.health, leading=leading)
        self.metrics.set_leading(leading)

    def scrape(self, name=None, **labels):
        samples = (sample for family in self.metrics.registry.collect() for sample in family.samples)
        return [each.value for each in samples if name in (None, each.name) and labels.items() <= each.labels.items()]


@pytest.fixture
def replica(monkeypatch):
    made = Replica()
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: made.now))
    return made


def test_resource_seconds_are_counted_up_to_the_scrape_and_stop_with_the_fault(replica):
    replica.metrics.update_stuck(None, GPUS)
    replica.now = 10
    assert replica.scrape("triage_stuck_resource_seconds_total") == [80]
    replica.metrics.update_stuck(None, GPUS)
    assert replica.scrape("triage_stuck_resources") == [16]
    replica.now = 15
    replica.metrics.update_stuck(GPUS, None)
    replica.metrics.update_stuck(GPUS, None)
    replica.now = 100
    assert replica.scrape("triage_stuck_resource_seconds_total") == [160]
    assert replica.scrape("triage_stuck_resources") == replica.scrape("triage_stuck_pods") == []


def test_a_pod_with_two_faults_holds_its_resources_once(replica):
    replica.metrics.update_stuck(None, replace(GPUS, causes=(SECRET, ("ConfigIssue", "ImageNotFound"))))
    assert replica.scrape("triage_stuck_pods") == [1, 1]
    assert replica.scrape("triage_stuck_resources") == [8]


def test_a_standby_reports_on_itself_only_and_counts_no_time_from_before_it_leads(replica):
    replica.health = replace(replica.health, policies=[("ml", "a", False)], held={("ml", "budget"): 1})
    replica.lead(False)
    replica.metrics.update_stuck(None, GPUS)
    replica.now = 50
    assert replica.scrape(namespace="ml") == []
    assert replica.scrape("triage_leader") == [0]
    assert replica.scrape("triage_watch_age_seconds") == [1]
    replica.now = 60
    replica.lead(True)
    replica.now = 61
    assert replica.scrape("triage_stuck_pods") == [1]
    assert replica.scrape("triage_stuck_resource_seconds_total") == [8]


def test_a_would_be_ending_starts_its_recoveries_at_zero(replica):
    replica.metrics.count(replica.metrics.would_end, "ml", "default/broken-config", "MissingSecret")
    assert replica.scrape("triage_audit_recoveries_total", rule="default/broken-config") == [0]


def test_a_deleted_namespace_stays_gone_when_news_of_its_pods_comes_later(replica):
    replica.metrics.update_stuck(None, GPUS)
    replica.metrics.count(replica.metrics.diagnoses, "ml", *SECRET)
    replica.metrics.count(replica.metrics.diagnoses, "etl", *SECRET)
    replica.metrics.forget_namespace("ml")
    replica.now = 1
    replica.metrics.update_stuck(GPUS, None)
    assert replica.scrape(namespace="ml") == []
    assert replica.scrape(namespace="etl") == [1]


def test_a_namespace_that_is_made_again_counts_again(replica):
    replica.metrics.update_stuck(None, GPUS)
    replica.metrics.forget_namespace("ml")
    replica.metrics.update_stuck(None, GPUS)
    replica.metrics.update_stuck(GPUS, None)
    replica.now = 2
    assert replica.scrape("triage_stuck_resource_seconds_total") == [16]


def test_endless_rule_names_push_out_only_their_own_namespaces_series(replica):
    replica.metrics.count(replica.metrics.diagnoses, "etl", *SECRET)
    for number in range(2 * MOST_SERIES_PER_NAMESPACE):
        replica.metrics.count(replica.metrics.would_end, "ml", f"rule-{number}", "MissingSecret")
    assert len(replica.scrape(namespace="ml")) == MOST_SERIES_PER_NAMESPACE
    assert replica.scrape(namespace="etl") == [1]


def test_thousands_of_policies_give_few_series_and_hide_no_invalid_one(replica):
    policies = [("ml", f"policy-{number}", True) for number in range(3000)]
    replica.health = replace(replica.health, policies=[*policies, ("ml", "z", False), ("etl", "only", True)])
    assert len(replica.scrape("triage_policy_valid", namespace="ml")) == MOST_POLICIES_PER_NAMESPACE
    assert replica.scrape("triage_policy_valid", source="z") == [0]
    assert replica.scrape("triage_policy_valid", namespace="etl") == [1]
