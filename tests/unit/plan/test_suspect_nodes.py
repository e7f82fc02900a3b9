import random

import pytest

from tests.unit.builders import at
from tests.unit.plan.failures import REGISTRY, SANDBOX, VOLUME, failure, failures, suspects_among
from triage.objects.node import Suspicion
from triage.plan.suspect_nodes import SuspectNodes

THREE_TEAMS = failures("a1 b1 c1")
CAUSES = (SANDBOX, VOLUME, REGISTRY)


def on_nodes(count, time=0, cause=SANDBOX):
    """Three teams fail on each of this many further nodes."""
    return [each for n in range(count) for each in failures(f"x{n} y{n} z{n}", f"node-{n}", cause, time)]


def scattered(count):
    """This many teams fail, each on a node of its own."""
    return [failure(chr(ord("d") + n), f"node-{n}") for n in range(count)]


SUSPECT = {
    "three teams": THREE_TEAMS,
    "two teams": failures("a1 a2 b1"),
    "ten minutes apart": [*failures("a1 b1"), failure("c1", time=600)],
    "after an older failure": [failure("d1", time=-5000), *THREE_TEAMS],
    "three teams with a cause each": [failure(name, cause=cause) for name, cause in zip("abc", CAUSES, strict=True)],
    "two teams that share a cause": [*failures("a1 b1"), failure("a2", cause=VOLUME)],
    "one of them has another fault elsewhere": [*THREE_TEAMS, failure("a1", "other", VOLUME)],
    "one team has one other workload with the fault": [*THREE_TEAMS, failure("a2", "other")],
    "a further team fails everywhere": [*THREE_TEAMS, *(failure(f"d{n}", f"node-{n}") for n in range(99))],
    "beside an outage of another cause": THREE_TEAMS + on_nodes(50, cause=REGISTRY),
}
NOT_SUSPECT = {
    "two workloads": failures("a1 b1"),
    "many pods of two workloads": failures("a1 a1 a1 b1 b1"),
    "one team": failures("a1 a2 a3 a4 a5"),
    "over ten minutes apart": [*failures("a1 b1"), failure("c1", time=601)],
    "the other team failed long before": [failure("b1", time=-601), *failures("a1 a2 a3")],
    "two teams with unrelated causes": [*failures("a1 a2"), failure("b1", cause=VOLUME)],
    "one of them has the fault elsewhere": [*THREE_TEAMS, failure("a1", "other")],
    "one team has two other workloads with the fault": THREE_TEAMS + failures("a2 a3", "other"),
    "a team with the fault elsewhere counts once": [*failures("a1 a2 b1"), failure("a3", "other")],
}


@pytest.mark.parametrize("case", SUSPECT)
def test_what_makes_a_node_suspect(case):
    assert list(suspects_among(SUSPECT[case])) == ["bad"]


@pytest.mark.parametrize("case", NOT_SUSPECT)
def test_what_does_not(case):
    assert suspects_among(NOT_SUSPECT[case]) == {}


@pytest.mark.parametrize(("nodes", "most"), [(0, 1), (2, 1), (4, 1), (5, 2), (20, 9), (21, 10), (1000, 10), (5000, 50)])
def test_a_fault_on_more_than_a_few_nodes_is_an_outage(nodes, most):
    assert len(suspects_among(on_nodes(most), nodes)) == most
    assert suspects_among(on_nodes(most + 1), nodes) == {}


def test_single_failures_of_many_teams_on_many_nodes_are_an_outage_too():
    assert list(suspects_among(THREE_TEAMS + scattered(10))) == ["bad"]
    assert suspects_among(THREE_TEAMS + scattered(11)) == {}


def test_a_clusters_only_node_is_never_suspect():
    assert suspects_among(THREE_TEAMS, nodes=1) == {}


def test_a_suspicion_has_the_commonest_cause_and_every_workload_that_failed_there():
    some = [*failures("a1 a1 a1 a1", cause=VOLUME), *failures("b1 c1 d1"), failure("d1", "other")]

    assert suspects_among(some)["bad"].suspicion == Suspicion("bad", SANDBOX, 4)


def judged(*steps):
    """Each step is a time, the failures then, and perhaps the recoveries."""
    judge = SuspectNodes()
    for time, some, *recoveries in steps:
        judge.update(some, 100, at(time), *recoveries)
    return judge


def test_a_suspicion_is_confirmed_after_twenty_seconds_without_a_break():
    steady = judged((0, THREE_TEAMS), (15, [*THREE_TEAMS, failure("d1")]))
    broken = judged((0, THREE_TEAMS), (10, THREE_TEAMS[:2]), (15, THREE_TEAMS))

    assert (steady.next_change(at(15)), broken.next_change(at(15))) == (at(20), at(35))
    assert steady.next_change(at(20)) is None


def test_what_is_left_of_an_outage_counts_only_after_ten_minutes_and_new_failures_count_at_once():
    outage = [(0, THREE_TEAMS + on_nodes(20)), (100, THREE_TEAMS)]

    assert judged(*outage, (699, THREE_TEAMS)).suspects == {}
    assert judged(*outage).next_change(at(100)) == at(700)
    assert list(judged(*outage, (700, THREE_TEAMS)).suspects) == ["bad"]
    assert list(judged(*outage, (110, THREE_TEAMS + failures("d1 e1 f1", "new", time=110))).suspects) == ["new"]


def test_a_node_that_was_suspect_long_before_an_outage_stays_so_and_the_first_that_it_reached_does_not():
    def during_outage_at(time):
        return list(judged((0, THREE_TEAMS), (20, THREE_TEAMS), (time, THREE_TEAMS + on_nodes(20, time))).suspects)

    assert (during_outage_at(60), during_outage_at(620)) == ([], ["bad"])


def test_later_faults_of_a_teams_other_workloads_do_not_undo_a_confirmed_suspicion():
    later = THREE_TEAMS + failures("a2 a3", "other", time=30)

    assert list(judged((0, THREE_TEAMS), (20, THREE_TEAMS), (30, later)).suspects) == ["bad"]


@pytest.mark.parametrize(
    ("time", "left", "recovery", "stays"),
    [
        (20, "b1", ("bad", SANDBOX), True),
        (19, "b1", ("bad", SANDBOX), False),
        (20, "", ("bad", SANDBOX), False),
        (20, "b1", ("bad", VOLUME), False),
        (20, "b1", ("other", SANDBOX), False),
    ],
)
def test_a_confirmed_suspicion_stays_while_some_pods_have_recovered_and_others_not_yet(time, left, recovery, stays):
    assert ("bad" in judged((0, THREE_TEAMS), (time, failures(left), {recovery})).suspects) is stays


def test_further_recoveries_do_not_keep_a_mended_node_suspect_beyond_ten_minutes():
    def after(*times):
        return judged((0, THREE_TEAMS), *((time, failures("b1"), {("bad", SANDBOX)}) for time in times))

    assert after(20, 500).next_change(at(500)) == at(620)
    assert (list(after(20, 500, 619).suspects), list(after(20, 500, 620).suspects)) == (["bad"], [])


@pytest.mark.parametrize(("teams", "nodes", "is_outage"), [(3, 51, True), (3, 49, False), (2, 99, False)])
def test_a_few_teams_large_jobs_on_over_half_of_the_nodes_are_an_outage(teams, nodes, is_outage):
    large = [failure(f"{'xyz'[number % teams]}1", f"node-{number}") for number in range(nodes)]

    assert list(judged((0, THREE_TEAMS + large)).suspects) == ([] if is_outage else ["bad"])


def random_failures(dice, teams, count, nodes):
    def one():
        workload = f"{dice.choice(teams)}{dice.randrange(20)}"
        return failure(workload, f"node-{dice.randrange(nodes)}", dice.choice(CAUSES), dice.randrange(-900, 1))

    return [one() for _ in range(count)]


@pytest.mark.parametrize("seed", range(20))
class TestAtRandom:
    def test_one_team_makes_no_node_suspect_and_hides_none(self, seed):
        dice = random.Random(seed)
        nodes = dice.choice((3, 10, 200))
        storm = random_failures(dice, "z", dice.randint(1, 400), dice.randint(1, nodes - 1))

        assert suspects_among(storm, nodes) == {}
        assert list(suspects_among(storm + THREE_TEAMS + failures("z0 z1"), nodes)) == ["bad"]

    def test_a_fault_on_every_node_makes_none_suspect(self, seed):
        dice = random.Random(seed)
        nodes = dice.randint(1, 60)
        some = [
            failure(f"{team}{dice.randrange(1000)}", f"node-{node}", time=-dice.randrange(600))
            for node in range(nodes)
            for team in dice.sample("abcdefgh", dice.randint(3, 8))
        ]

        assert suspects_among(some, nodes) == {}

    def test_the_order_of_the_failures_changes_nothing_and_each_suspect_has_enough_of_them(self, seed):
        dice = random.Random(seed)
        some = random_failures(dice, "abcdefghijkl", 24, 4)

        found, shuffled = suspects_among(some), suspects_among(dice.sample(some, len(some)))

        assert {each.suspicion for each in found.values()} == {each.suspicion for each in shuffled.values()} != set()
        for node in found:
            assert len({each.workload for each in some if each.node == node}) >= 3
            assert len({each.namespace for each in some if each.node == node}) >= 2
