"""Finds the policy files under some paths, and the one namespace that each may define policies for, if any."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

_MAX_DEPTH = 20
_SUFFIXES = (".yaml", ".yml", ".json")
_IGNORED = re.compile(r"^[.#~]|~$")  # These are hidden entries, and editors' backups and locks.
_TEST_CASES = re.compile(r"[._]test\.ya?ml$", re.IGNORECASE)
# A ConfigMap has no folders, so there a name that starts with namespaces.<name>. stands for namespaces/<name>/.
_CONFIGMAP_KEY = re.compile(r"namespaces\.([^.]+)\.[^.]+\.")


@dataclass(frozen=True, slots=True)
class PolicyFile:
    """A file to read, or a path that is in error. It compares unequal once the file has changed."""

    path: Path  # Links in it are not resolved.
    folder: Path | None  # This is the namespaces/<name> folder that limits the file to one namespace.
    version: tuple[object, ...] = ()
    error: str = ""

    @property
    def namespace(self) -> str | None:
        return self.folder.name if self.folder else None


def find(paths: Sequence[Path]) -> tuple[PolicyFile, ...]:
    """List the files in the order of `paths`, and by name within a folder.

    No file is opened, but the result changes whenever reading them could give other policies.
    """
    search = _Search()
    return tuple(dict.fromkeys(found for path in paths for found in search.under(path)))


class _Search:
    def __init__(self) -> None:
        # The key includes the namespace, so that one team's link to another's file cannot make it count as seen.
        self._seen: set[tuple[Path, str | None, bool]] = set()

    def under(self, path: Path) -> Iterator[PolicyFile]:
        absolute = Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow links
        real = _real(path)
        # A path that does not exist is treated as a folder unless its name has a suffix.
        is_folder = os.path.isdir(path) or (not os.path.exists(path) and not path.suffix)  # noqa: PTH110, PTH112
        folder = _enclosing_folder(absolute if is_folder else absolute.parent)
        folder = folder or _enclosing_folder(real if is_folder else real.parent)
        yield from self._visit(path, absolute, folder if is_folder else folder or _folder_from_file_name(absolute), [])

    def _visit(self, path: Path, absolute: Path, folder: Path | None, parents: list[Path]) -> Iterator[PolicyFile]:
        try:
            status = path.stat()
        except OSError as error:
            yield PolicyFile(path, folder, error=f"cannot be read: {error.strerror}")
            return
        real = _real(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_folder and any(parent.is_relative_to(real) for parent in parents):
            return  # This is a link to a folder that is already being searched.
        # A link into a namespace's folder is limited to that namespace too.
        if folder is None and parents and real.parent != parents[-1]:
            folder = _folder_of_link_target(real if is_folder else real.parent, parents[0])
        key = (real, folder.name if folder else None, is_folder and absolute.name == "namespaces")
        if key in self._seen:
            return
        self._seen.add(key)
        if not is_folder:
            # A pipe is read if it is named directly, as in `triage check <(helm template ...)`.
            if stat.S_ISFIFO(status.st_mode) and not parents:
                yield PolicyFile(path, folder)
            elif stat.S_ISREG(status.st_mode):
                times = (status.st_mtime_ns, status.st_ctime_ns)
                yield PolicyFile(path, folder, (real, status.st_ino, status.st_size, status.st_mode, *times))
            else:
                yield PolicyFile(path, folder, error="is not a regular file")
        elif len(parents) > _MAX_DEPTH:
            yield PolicyFile(path, folder, error=f"is more than {_MAX_DEPTH} folders deep")
        elif folder and parents and absolute.parent.is_relative_to(folder) and not real.is_relative_to(_real(folder)):
            yield PolicyFile(path, folder, error="is a link to a folder outside its namespace's folder")
        else:
            yield from self._entries(path, absolute, folder, [*parents, real])

    def _entries(self, path: Path, absolute: Path, folder: Path | None, parents: list[Path]) -> Iterator[PolicyFile]:
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield PolicyFile(path, folder, error=f"cannot be read: {error.strerror}")
            return
        for entry in entries:
            name, inner = entry.name, absolute / entry.name
            if _IGNORED.search(name):
                continue
            if _may_be_folder(entry):
                is_namespace = "namespaces" in (absolute.name, parents[-1].name)
                yield from self._visit(path / name, inner, folder or (inner if is_namespace else None), parents)
            elif name.lower().endswith(_SUFFIXES) and not _TEST_CASES.search(name):
                yield from self._visit(path / name, inner, folder or _folder_from_file_name(inner), parents)


def _may_be_folder(entry: os.DirEntry[str]) -> bool:
    """Count a broken link with no suffix as a folder, so that a folder of policies cannot go missing unnoticed."""
    try:
        return stat.S_ISDIR(entry.stat().st_mode)
    except OSError:
        return "." not in entry.name


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike resolve(), this does not raise on a loop of links.


def _enclosing_folder(start: Path) -> Path | None:
    """Return the outermost namespaces/<name> that `start` is in, looking no higher than the top of its checkout."""
    found = None
    for folder in (start, *start.parents):
        # A submodule's .git is a file, so the search goes on into the repository that contains it.
        is_top = os.path.isdir(folder / ".git")  # noqa: PTH112 - is_dir() raises without permission
        # A mounted ConfigMap keeps its files in a folder named like "..2026_01_31_10_00_00.123".
        if folder.parent.name == "namespaces" and not folder.name.startswith("..") and (folder == start or not is_top):
            found = folder
        if is_top:
            break
    return found


def _folder_from_file_name(file: Path) -> Path | None:
    named = _CONFIGMAP_KEY.match(file.name)
    return file.parent / "namespaces" / named[1] if named else None


def _folder_of_link_target(target: Path, root: Path) -> Path | None:
    """Return the namespaces/<name> that a link's target is in, unless the searched folder `root` is in it too."""
    folder = _enclosing_folder(target)
    return None if folder is None or root.is_relative_to(folder) else folder
