"""A kubeconfig's fields, and the cluster and user that a list of files comes to. Each error is a ValueError."""

import json
import os
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from triage.text import escaped, quoted
from triage.yaml.errors import UnreadableError
from triage.yaml.scalars import Unquoted
from triage.yaml.values import read_values

T = TypeVar("T")

_LONGEST_PATH_SHOWN = 160  # A longer one may be a key or a token that was pasted into the field for its file.


class Extension(Struct):
    name: str = ""
    extension: Any = None


class Cluster(Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(Struct):
    name: str
    value: str = ""


class Exec(Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(Struct):
    name: str = ""
    config: dict[str, str] = {}


class User(Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None


_BOOLEAN_FIELDS = {
    each.encode_name for type_ in (Cluster, Exec, User) for each in msgspec.structs.fields(type_) if each.type is bool
}


class _Context(Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(Struct):
    """Only the entries that are used are read further, so that a mistake in another does no harm."""

    name: str = ""
    cluster: Any = None
    user: Any = None
    context: Any = None


class _File(Struct, rename="kebab"):
    kind: Literal["", "Config"] = ""
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


@dataclass(frozen=True, slots=True)
class Chosen:
    """What one context stands for. The paths in its cluster and user are absolute."""

    context: str
    namespace: str
    cluster: Cluster
    user: User
    user_name: str
    user_file: Path | None  # None if no file defines that user


class Kubeconfig:
    """Several files as one. The first to set the current context, or to define a name, wins."""

    def __init__(self, contents: Mapping[Path, bytes]) -> None:
        self._files: dict[Path, _File] = {}
        for path, data in contents.items():
            where = f"{path}: " if len(contents) > 1 else ""
            if (document := document_in(data, where)) is not None:
                self._files[path] = _converted(document, _File, where)

    def __bool__(self) -> bool:
        return bool(self._files)

    @property
    def current_context(self) -> str | None:
        return next((each.current_context for each in self._files.values() if each.current_context), None)

    def choose(self, name: str) -> Chosen:
        context, context_file = self._find("context", name, _Context)
        if context_file is None:
            raise ValueError(f"it has no context called {escaped(name)}")
        cluster, cluster_file = self._find("cluster", context.cluster, Cluster)
        if cluster_file is None:
            raise ValueError(f"context {name} names the cluster {quoted(context.cluster)}, which is not defined")
        cluster.certificate_authority = _beside(cluster_file, cluster.certificate_authority)
        user, user_file = self._find("user", context.user, User)
        if user_file:
            user.client_certificate = _beside(user_file, user.client_certificate)
            user.client_key = _beside(user_file, user.client_key)
            user.token_file = _beside(user_file, user.token_file)
            if user.exec and os.sep in user.exec.command:
                user.exec.command = _beside(user_file, user.exec.command)
        _refuse_contradictions(cluster, user)
        return Chosen(name, context.namespace, cluster, user, context.user, user_file)

    def _find(self, kind: str, name: str, type_: type[T]) -> tuple[T, Path | None]:
        for path, file in self._files.items():
            found = [getattr(each, kind) for each in getattr(file, f"{kind}s") if each.name == name]
            if len(found) > 1:
                raise ValueError(f"the {kind} {quoted(name)} is defined twice in one file")
            if found:
                return _converted(found[0] or {}, type_, f"{kind} {quoted(name)}: "), path
        return type_(), None


def document_in(data: bytes, where: str = "") -> Any:
    """Return a file's one document, or None if it is empty."""
    try:
        documents = read_values(data)
    except UnreadableError as error:
        raise ValueError(f"{where}line {error.line}: {error.message}") from None
    if len(documents) > 1:
        raise ValueError(f"{where}it has several YAML documents; list separate files in KUBECONFIG instead")
    return documents[0] if documents else None


def content_of(name: str, path: str, data: str) -> bytes:
    """Return what the field `name` or its `-data` twin gives, which is empty if neither is set."""
    try:
        content = b64decode(data) if data else Path(path).read_bytes() if path else b""
    except OSError as error:
        shown = path if len(path) <= _LONGEST_PATH_SHOWN else f"(a path of {len(path)} characters)"
        raise ValueError(f"{name} {shown} cannot be read: {error.strerror}") from None
    except ValueError:
        raise ValueError(f"{name}-data is not base64") from None
    if not content and (data or path):
        raise ValueError(f"{name}-data is not base64" if data else f"{name} {path} is empty")
    return content


def _converted(value: object, type_: type[T], where: str) -> T:
    try:
        return msgspec.convert(_as_fields(value), type_)
    except msgspec.ValidationError as error:
        raise ValueError(f"{where}{error}".replace("`$.", "`")) from None


def _as_fields(value: object, key: str = "") -> object:
    """A null is a field that is not set. Text needs no quotes, even where kubectl would refuse it as a number."""
    if key == "extension" or key in _BOOLEAN_FIELDS:
        return _as_json(value)
    if isinstance(value, list):
        return [_as_fields(each) for each in value]
    if isinstance(value, dict):
        return {_as_key(name): _as_fields(each, name) for name, each in value.items() if each is not None}
    return str(value) if isinstance(value, Unquoted) else value


def _as_json(value: object) -> object:
    """Return what kubectl makes of a value that need not be text, such as the extension that a plugin is given."""
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    if isinstance(value, dict):
        return {_as_key(name): _as_json(each) for name, each in value.items()}
    return value.meaning if isinstance(value, Unquoted) else value


def _as_key(name: object) -> str:
    meaning = _as_json(name)
    return meaning if isinstance(meaning, str) else json.dumps(meaning)


def _beside(file: Path, path: str) -> str:
    return os.path.normpath(file.absolute().parent / path) if path else ""


def _refuse_contradictions(cluster: Cluster, user: User) -> None:
    """kubectl refuses these pairs too. Either way of reading one would ignore a field."""
    for first, second, both in (
        (
            "certificate-authority",
            "certificate-authority-data",
            cluster.certificate_authority and cluster.certificate_authority_data,
        ),
        ("client-certificate", "client-certificate-data", user.client_certificate and user.client_certificate_data),
        ("client-key", "client-key-data", user.client_key and user.client_key_data),
        ("token", "username or password", user.token and (user.username or user.password)),
        ("tokenFile", "username", user.token_file and user.username),
        ("exec", "auth-provider", user.exec and user.auth_provider),
    ):
        if both:
            raise ValueError(f"{first} and {second} are both set; remove one of them")
