import os
import shutil
from pathlib import Path

import pytest

from tests.unit.policy.reading.samples import cluster_policy, policy
from triage.policy.reading import files, read_paths
from triage.policy.reading.file_search import find

ANYWHERE = policy(namespace=None)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def read(*paths):
    return read_paths([Path(path) for path in paths])


def outcome(*paths):
    """Each source's namespaces, or its scope if it is broken."""
    return {
        each.source: ("broken", each.scope) if each.errors else [one.namespace for one in each.policies]
        for each in read(*paths)
    }


def mount(folder, version, contents):
    """Lay out or update a ConfigMap as the kubelet does."""
    folder = Path(folder)
    old = list(folder.glob("..2*"))
    write({folder / version / name: text for name, text in contents.items()})
    (folder / "..data_tmp").symlink_to(version)
    (folder / "..data_tmp").rename(folder / "..data")
    for top in {Path(name).parts[0] for name in contents}:
        if not (folder / top).is_symlink():
            (folder / top).symlink_to(f"..data/{top}")
    for stale in old:
        shutil.rmtree(stale)


def test_a_folder_is_searched_in_order_for_policy_files_only():
    write(dict.fromkeys(["r/b.YML", "r/a.yaml", "r/sub/c.json"], ""))
    passed_over = [".a.yaml", ".git/a.yaml", "a.yaml~", "#a.yaml#", "a.yaml.bak", "a.test.yaml", "a_test.yml", "a.md"]
    write({f"r/{name}": "[" for name in passed_over})
    assert list(outcome("r")) == ["r/a.yaml", "r/b.YML", "r/sub/c.json"]


def test_a_file_given_by_name_is_read_whatever_its_name():
    write({".policy": policy()})
    assert outcome(".policy") == {".policy": ["ml"]}


def test_an_empty_folder_is_fine_and_a_missing_path_is_not():
    assert outcome(".") == {}
    assert str(read("gone")[0].errors[0]) == "gone: cannot be read: No such file or directory"
    assert outcome("gone", "namespaces/ml") == {"gone": ("broken", None), "namespaces/ml": ("broken", {"ml"})}


def test_broken_links_and_pipes_in_a_folder_are_errors():
    Path("a.yaml").symlink_to("gone")
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe.yaml")
    assert outcome(".") == dict.fromkeys(["a.yaml", "loop", "pipe.yaml"], ("broken", None))


def test_a_file_reached_twice_counts_once():
    write({"r/a.yaml": policy()})
    Path("r/b.yaml").symlink_to("a.yaml")
    Path("r/self").symlink_to(".")
    Path("r/up").symlink_to("..")
    assert outcome("r", "r/a.yaml", Path("r").absolute()) == {"r/a.yaml": ["ml"]}


@pytest.mark.parametrize(
    ("at", "name"), [("r", "namespaces/ml/a.yaml"), ("r/namespaces", "ml/a.yaml"), ("r/namespaces/ml", "a.yaml")]
)
def test_a_mounted_config_map_is_read_once_under_its_visible_names(at, name):
    mount(at, "..2026_01", {name: ANYWHERE})
    before = find([Path("r")])
    assert outcome("r") == {"r/namespaces/ml/a.yaml": ["ml"]}
    mount(at, "..2026_02", {name: ANYWHERE})
    assert outcome("r") == {"r/namespaces/ml/a.yaml": ["ml"]}
    assert find([Path("r")]) != before


def test_a_swap_while_reading_does_not_give_a_mixture(monkeypatch):
    mount("r", "..2026_01", {"a.yaml": policy(name="a-old"), "b.yaml": policy(name="b-old")})
    read_text = files.read_text

    def swap_after_first(*args, **options):
        monkeypatch.setattr(files, "read_text", read_text)
        mount("r", "..2026_02", {"a.yaml": policy(name="a-new"), "b.yaml": policy(name="b-new")})
        return read_text(*args, **options)

    monkeypatch.setattr(files, "read_text", swap_after_first)
    assert [each.policies[0].name for each in read("r")] == ["a-new", "b-new"]


def test_the_fingerprint_changes_with_the_files_and_only_then():
    def now():
        return hash(find([Path("r")]))

    seen = [now()]
    for change in (
        Path("r").mkdir,
        lambda: write({"r/a.yaml": "a"}),
        lambda: write({"r/a.yaml": "ab"}),
        lambda: Path("r/a.yaml").chmod(0o400),
        lambda: Path("r/a.yaml").rename("r/b.yaml"),
    ):
        change()
        assert now() not in seen
        seen.append(now())
    write({"r/notes.txt": ""})
    read("r")
    assert now() == seen[-1]


@pytest.mark.parametrize(
    "given", ["r", "r/namespaces", "r/namespaces/ml", "r/namespaces/ml/x", "r/namespaces/ml/x/a.yml"]
)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ANYWHERE, ["ml"]),
        (policy(), ["ml"]),
        (policy(namespace="web"), ("broken", {"ml"})),
        (cluster_policy(), ("broken", {"ml"})),
        ("[", ("broken", {"ml"})),
    ],
)
def test_a_namespaces_folder_speaks_only_for_it_however_it_is_reached(given, text, expected):
    write({"r/namespaces/ml/x/a.yml": text})
    assert list(outcome(given).values()) == [expected]


def test_the_folder_counts_from_inside_it(monkeypatch):
    write({"namespaces/ml/a.yaml": ANYWHERE})
    monkeypatch.chdir("namespaces/ml")
    assert outcome("a.yaml") == outcome(".") == {"a.yaml": ["ml"]}


@pytest.mark.parametrize("given", [".", "namespaces/ml/namespaces/web"])
def test_the_outermost_namespaces_folder_decides(given):
    write({"namespaces/ml/namespaces/web/a.yaml": ANYWHERE})
    assert list(outcome(given).values()) == [["ml"]]


def test_folders_above_a_checkout_do_not_count():
    top = "namespaces/checkout"
    write({f"{top}/.git/HEAD": "", f"{top}/r/a.yaml": cluster_policy(), f"{top}/r/namespaces/ml/a.yaml": ANYWHERE})
    assert list(outcome(f"{top}/r").values()) == [[None], ["ml"]]


@pytest.mark.parametrize("given", [".", "namespaces/ml", "namespaces/ml/a.yaml"])
def test_a_teams_folder_that_is_a_checkout_is_still_confined(given):
    write({"namespaces/ml/.git/HEAD": "", "namespaces/ml/a.yaml": cluster_policy()})
    assert list(outcome(given).values()) == [("broken", {"ml"})]


def test_a_folder_that_cannot_be_a_namespace_is_refused():
    write({"namespaces/ML Team/a.yaml": ANYWHERE})
    assert "not a valid name for a namespace" in read(".")[0].errors[0].message


def test_a_link_to_a_teams_file_does_not_set_it_free():
    write({"namespaces/ml/a.yaml": cluster_policy(), "r/keep": ""})
    Path("r/a.yaml").symlink_to("../namespaces/ml/a.yaml")
    assert outcome("r") == outcome("r/a.yaml") == {"r/a.yaml": ("broken", {"ml"})}


def test_a_link_to_the_namespaces_folder_does_not_set_it_free():
    write({"namespaces/ml/a.yaml": cluster_policy()})
    Path("all").symlink_to("namespaces")
    assert outcome("all") == outcome(".") == {"all/ml/a.yaml": ("broken", {"ml"})}


def test_a_teams_links_do_not_affect_what_they_point_at():
    write({"z/a.yaml": cluster_policy(), "namespaces/ml/keep": ""})
    Path("namespaces/ml/a.yaml").symlink_to("../../z/a.yaml")
    Path("namespaces/ml/z").symlink_to("../../z")
    broken = ("broken", {"ml"})
    assert outcome(".") == {"namespaces/ml/a.yaml": broken, "namespaces/ml/z": broken, "z/a.yaml": [None]}


def test_teams_may_share_a_file_by_links():
    write({".shared.yaml": ANYWHERE, "namespaces/a/keep": "", "namespaces/b/keep": ""})
    for team in "ab":
        Path(f"namespaces/{team}/p.yaml").symlink_to("../../.shared.yaml")
    assert list(outcome(".").values()) == [["a"], ["b"]]


def test_a_policy_defined_in_two_files_invalidates_both():
    write({"a.yaml": policy(), "b.yaml": policy(), "c.yaml": policy(namespace="web")})
    assert outcome(".") == {"a.yaml": ("broken", {"ml"}), "b.yaml": ("broken", {"ml"}), "c.yaml": ["web"]}
    assert str(read(".")[0].errors[0]) == "a.yaml:1: TriagePolicy ml/training is also defined at b.yaml:1"


@pytest.mark.parametrize("outside", ["a.yaml", "z.yaml", "a/namespaces/ml/a.yaml"])
def test_a_teams_duplicate_cannot_invalidate_a_file_outside_its_folder(outside):
    write({outside: policy(), "namespaces/ml/a.yaml": ANYWHERE})
    assert outcome(".") == {outside: ["ml"], "namespaces/ml/a.yaml": ("broken", {"ml"})}


def test_control_characters_in_a_files_name_are_spelt_out():
    write({"a\x1b[2J.yaml": "["})
    assert str(read(".")[0].errors[0]).isprintable()


@pytest.mark.parametrize("given", ["r", "r/namespaces.ml.a.yaml"])
@pytest.mark.parametrize(("text", "expected"), [(ANYWHERE, ["ml"]), (cluster_policy(), ("broken", {"ml"}))])
def test_a_config_maps_key_can_stand_for_a_namespaces_folder(given, text, expected):
    mount("r", "..2026_01", {"namespaces.ml.a.yaml": text})
    assert list(outcome(given).values()) == [expected]
