"""Reads every policy file under some paths, and refuses policies that are defined twice."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from triage.policy.model import Loaded, Policy, Problem
from triage.policy.reading.documents import describe, read_text
from triage.policy.reading.file_search import PolicyFile, find
from triage.text import escaped
from triage.yaml.nodes import MAX_FILE_BYTES

_ATTEMPTS = 3


def read_paths(paths: Sequence[Path], *, or_kinds: bool = False) -> list[Loaded]:
    """Return one Loaded for each file, in the order of `paths` and then by name. Bad input never raises.

    With `or_kinds`, a file that is itself one of the paths may hold WorkloadKinds instead.
    """
    loaded: dict[PolicyFile, Loaded] = {}
    files = find(paths)
    for attempt in range(1, _ATTEMPTS + 1):
        loaded |= {found: _read(found, or_kinds and found.path in paths) for found in files if found not in loaded}
        # The files are listed again, because a ConfigMap that changed during the reading would give two versions mixed.
        if attempt == _ATTEMPTS or (now := find(paths)) == files:
            break
        files = now
    return refuse_duplicates([loaded[found] for found in files], [found.folder for found in files])


def refuse_duplicates(sources: Sequence[Loaded], folders: Sequence[Path | None] = ()) -> list[Loaded]:
    """Turn the sources that define the same policy into errors.

    `folders` has each source's namespaces/<name> folder, if any. If a file in such a folder repeats a policy from
    a file that is in none, only the file in the folder is refused.
    """
    folders = folders or [None] * len(sources)
    definitions: dict[tuple[str | None, str], list[tuple[int, Policy]]] = defaultdict(list)
    for index, source in enumerate(sources):
        for policy in source.policies:
            definitions[policy.namespace, policy.name].append((index, policy))
    errors: dict[int, list[Problem]] = defaultdict(list)
    for same_name in definitions.values():
        for index, policy in same_name:
            for other_index, other in same_name:
                mine, theirs = folders[index], folders[other_index]
                if other_index != index and (theirs in (None, mine) or (mine is not None and other_index < index)):
                    message = f"{describe(policy)} is also defined at {other.source}:{other.line}"
                    errors[index].append(Problem(policy.source, policy.line, message))
                    break
    return [_refused(source, errors[index]) if index in errors else source for index, source in enumerate(sources)]


def _refused(source: Loaded, errors: list[Problem]) -> Loaded:
    namespaces = [policy.namespace for policy in source.policies]
    scope = None if None in namespaces else frozenset(filter(None, namespaces))
    return Loaded(source.source, errors=tuple(sorted(errors, key=lambda error: error.line)), scope=scope)


def _read(found: PolicyFile, or_kinds: bool) -> Loaded:
    source, message = escaped(str(found.path)), found.error
    if not message:
        try:
            with found.path.open("rb") as file:
                return read_text(file.read(MAX_FILE_BYTES + 1), source, found.namespace, or_kinds=or_kinds)
        except OSError as error:
            message = f"cannot be read: {error.strerror}"
    scope = frozenset({found.namespace}) if found.namespace else None
    return Loaded(source, errors=(Problem(source, 0, message),), scope=scope)
