"""Finds the policy files under some paths, and the namespace that each is confined to."""

import os
import re
import stat
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_MAX_DEPTH = 20
_SUFFIXES = (".yaml", ".yml", ".json")
_PASSED_OVER = re.compile(r"^[.#~]|~$")  # hidden entries, and editors' backups and locks
_TEST_CASES = re.compile(r"[._]test\.ya?ml$", re.IGNORECASE)
_FLATTENED = re.compile(r"namespaces\.([^.]+)\.[^.]+\.")  # namespaces/<name>/ in a ConfigMap, which has no folders


@dataclass(frozen=True, slots=True)
class Found:
    """A file to read, or a path that is in error. It compares unequal once the file has changed."""

    path: Path  # as given and listed, with no link resolved
    folder: Path | None  # the namespaces/<name> folder that confines it
    version: tuple[object, ...] = ()
    error: str = ""

    @property
    def namespace(self) -> str | None:
        return self.folder.name if self.folder else None


def fingerprint(paths: Sequence[Path]) -> Hashable:
    """Return a value that changes whenever `read_paths` could give another result. No file is opened."""
    return find(paths)


def find(paths: Sequence[Path]) -> tuple[Found, ...]:
    """List the files in the order of `paths`, and by name within a folder."""
    search = _Search()
    return tuple(dict.fromkeys(found for path in paths for found in search.given(path)))


class _Search:
    def __init__(self) -> None:
        # The namespace is part of the key, or a team could use up another's file by linking to it.
        self._seen: set[tuple[Path, str | None, bool]] = set()

    def given(self, path: Path) -> Iterator[Found]:
        absolute = Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow links
        real = _real(path)
        # A missing path may have been either, and is taken for a folder unless it is named like a file.
        is_folder = os.path.isdir(path) or (not os.path.exists(path) and not path.suffix)  # noqa: PTH110, PTH112
        folder = _folder_above(absolute if is_folder else absolute.parent)
        folder = folder or _folder_above(real if is_folder else real.parent)
        yield from self._visit(path, absolute, folder if is_folder else folder or _folder_named(absolute), ())

    def _visit(self, path: Path, absolute: Path, folder: Path | None, parents: tuple[Path, ...]) -> Iterator[Found]:
        try:
            status = path.stat()
        except OSError as error:
            yield Found(path, folder, error=f"cannot be read: {error.strerror}")
            return
        real = _real(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and any(parent.is_relative_to(real) for parent in parents):
            return  # a link back up
        if folder is None and parents and real.parent != parents[-1]:  # a link into a namespace's folder is confined
            folder = _folder_linked(real if is_folder else real.parent, parents[0])
        key = (real, folder.name if folder else None, is_folder and absolute.name == "namespaces")
        if key in self._seen:
            return
        self._seen.add(key)
        if not is_folder:
            # A pipe that is given by name is how `triage check <(helm template ...)` arrives.
            if stat.S_ISFIFO(status.st_mode) and not parents:
                yield Found(path, folder)
            elif stat.S_ISREG(status.st_mode):
                times = (status.st_mtime_ns, status.st_ctime_ns)
                yield Found(path, folder, (real, status.st_ino, status.st_size, status.st_mode, *times))
            else:
                yield Found(path, folder, error="is not a regular file")
        elif len(parents) > _MAX_DEPTH:
            yield Found(path, folder, error=f"is more than {_MAX_DEPTH} folders deep")
        elif folder and parents and absolute.parent.is_relative_to(folder) and not real.is_relative_to(_real(folder)):
            yield Found(path, folder, error="is a link to a folder outside its namespace's folder")
        else:
            yield from self._entries(path, absolute, folder, (*parents, real))

    def _entries(self, path: Path, absolute: Path, folder: Path | None, parents: tuple[Path, ...]) -> Iterator[Found]:
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Found(path, folder, error=f"cannot be read: {error.strerror}")
            return
        for entry in entries:
            name = entry.name
            if _PASSED_OVER.search(name):
                continue
            if _may_be_folder(entry):
                inner = folder or (absolute / name if "namespaces" in (absolute.name, parents[-1].name) else None)
                yield from self._visit(path / name, absolute / name, inner, parents)
            elif name.lower().endswith(_SUFFIXES) and not _TEST_CASES.search(name):
                yield from self._visit(path / name, absolute / name, folder or _folder_named(absolute / name), parents)


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    """A broken link with no suffix counts, so that a folder of policies cannot go missing unnoticed."""
    try:
        return stat.S_ISDIR(entry.stat().st_mode)
    except OSError:
        return "." not in entry.name


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike resolve(), this does not raise on a loop


def _folder_above(start: Path) -> Path | None:
    """Return the outermost namespaces/<name> that `start` is in, looking no higher than the top of its checkout."""
    found = None
    for folder in (start, *start.parents):
        # A submodule's .git is a file, and its superproject still counts.
        is_top = os.path.isdir(folder / ".git")  # noqa: PTH112 - is_dir() raises if it may not look
        if _is_namespace_folder(folder) and (folder == start or not is_top):
            found = folder
        if is_top:
            break
    return found


def _folder_named(file: Path) -> Path | None:
    flattened = _FLATTENED.match(file.name)
    return file.parent / "namespaces" / flattened[1] if flattened else None


def _folder_linked(target: Path, root: Path) -> Path | None:
    """As `_folder_above` for a link's target, but what is above the searched folder has been judged already."""
    folder = _folder_above(target)
    return None if folder is None or root.is_relative_to(folder) else folder


def _is_namespace_folder(folder: Path) -> bool:
    # A mounted ConfigMap keeps its files in a folder named like "..2026_01_31_10_00_00.123".
    return folder.parent.name == "namespaces" and not folder.name.startswith("..")
