"""Reads the policies in one file's content, or in one custom resource."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from triage.policy.model import Loaded, Policy, Problem
from triage.policy.reading.copies import copy_of
from triage.policy.reading.fields import Choice, FixedMap, Ignored, ListOf, Place
from triage.policy.reading.labels import DNS_LABEL
from triage.policy.reading.last_applied import spec_as_written
from triage.policy.reading.policies import CLUSTER, LISTS, NAMESPACED, POLICIES
from triage.policy.reading.problems import Problems, closest
from triage.policy.reading.workload_kinds import WORKLOAD_KIND, kinds_in
from triage.text import printable, quoted
from triage.yaml.errors import UnreadableError
from triage.yaml.nodes import MAX_DOCUMENTS, Entries, Items, Node, Scalar, child, from_json, is_null, text_at
from triage.yaml.parsing import parse

_ITEMS = ListOf(Ignored(), MAX_DOCUMENTS, may_be_empty=True)
_HEADER = dict.fromkeys(("apiVersion", "kind", "metadata"), Ignored())
_LIST = FixedMap({"items": _ITEMS, **_HEADER}, dict[str, Any], required=["items"], nullable=[*_HEADER])


def read_resource(obj: Mapping[str, Any]) -> Loaded:
    """Read one custom resource as the API server gives it.

    The result also depends on kubectl's last-applied annotation, which can change while the generation does not.
    """
    metadata = obj.get("metadata")
    given = metadata if isinstance(metadata, Mapping) else {}
    identity = {key: given[key] for key in ("namespace", "name") if given.get(key)}
    namespace = str(identity["namespace"]) if "namespace" in identity else None
    source = printable(f"{obj.get('kind', 'Policy')} {'/'.join(map(str, identity.values()))}")
    problems = Problems(source)
    # The other fields are not checked, because the API server sets them and a newer one may add more.
    wanted = {key: obj[key] for key in ("apiVersion", "kind", "spec") if key in obj} | {"metadata": identity}
    try:
        policy = _policy(from_json(wanted), Place(problems), None)
        if policy and (written := spec_as_written(obj)):
            _policy(from_json(wanted | {"spec": written}), Place(problems), None)
        if policy and not problems:
            return Loaded(source, (policy,))
    except UnreadableError as error:
        problems.add(0, error.message)
    return Loaded(source, errors=problems.in_order(), scope=frozenset({namespace}) if namespace else None)


def describe(policy: Policy) -> str:
    return f"{NAMESPACED} {policy.namespace}/{policy.name}" if policy.namespace else f"{CLUSTER} {policy.name}"


def read_text(content: bytes | str, source: str, namespace: str | None = None, *, or_kinds: bool = False) -> Loaded:
    """Read YAML or JSON. With `namespace`, it may define policies for that namespace only.

    With `or_kinds` it may be a file of WorkloadKinds instead.
    """
    if namespace is not None and not _is_namespace(namespace):
        message = f"the folder {quoted(namespace)} under namespaces/ is not a valid name for a namespace"
        return Loaded(source, errors=(Problem(source, 1, message),), scope=frozenset({namespace}))
    problems = Problems(source)
    parsed = parse(content, problems.add)
    if or_kinds and parsed.documents and closest(text_at(parsed.documents[0], "kind") or "", [WORKLOAD_KIND]):
        return kinds_in(parsed.documents, problems)
    documents = list(_with_lists_expanded(parsed.documents, Place(problems)))
    policies: dict[tuple[str | None, str], Policy] = {}
    for node, place in documents:
        if policy := _policy(node, place, namespace):
            first = policies.setdefault((policy.namespace, policy.name), policy)
            if first is not policy:
                place.error(policy.line, f"{describe(policy)} is also defined on line {first.line}")
    if not problems:
        return Loaded(source, tuple(policies.values()))
    scope = frozenset({namespace}) if namespace else _scope(parsed.documents) if parsed.complete else None
    return Loaded(source, errors=problems.in_order(), scope=scope)


def _with_lists_expanded(documents: Sequence[Node], place: Place) -> Iterator[tuple[Node, Place]]:
    """Yield each document, with a List's items in place of the List."""
    for document in documents:
        if text_at(document, "kind") not in LISTS:
            yield document, place
            continue
        _LIST.read(document, place)
        items = child(document, "items")
        if isinstance(items, Items) and len(items.items) <= MAX_DOCUMENTS:
            for index, item in enumerate(items.items):
                if not is_null(item):
                    yield item, place.key("items").index(index)


def _policy(node: Node, place: Place, folder: str | None) -> Policy | None:
    before = len(place.problems)
    kind = _kind(node, place)
    if kind is None:
        return None
    policy = POLICIES[kind].read(node, place)
    metadata = child(node, "metadata")
    named = metadata.values.get("namespace") if isinstance(metadata, Entries) else None
    if folder is None:
        if kind == NAMESPACED and isinstance(metadata, Entries) and named is None:
            message = f"a {NAMESPACED} needs a namespace, unless its file is under namespaces/<name>/"
            place.key("metadata").error(metadata.line, message)
    elif kind == CLUSTER:
        place.error((child(node, "kind") or node).line, f"a file under namespaces/{folder}/ may not hold a {CLUSTER}")
    elif named and (other := text_at(named)) not in (None, folder):
        message = f"a file under namespaces/{folder}/ may not speak for the namespace {quoted(str(other))}"
        place.key("metadata").key("namespace").error(named.line, message)
    if policy is None or len(place.problems) > before:
        return None
    namespace = policy.namespace or folder
    # Teams get to see the copy, and a selector can name other teams' namespaces.
    copy = copy_of(node, {"name": policy.name} | ({"namespace": namespace} if namespace else {}), ["namespaceSelector"])
    return replace(policy, namespace=namespace, source=place.problems.source, copy=copy)


def _kind(node: Node, place: Place) -> str | None:
    """Return the kind to read `node` as. A misspelt kind gives the closest one, so that other errors are found too."""
    if not isinstance(node, Entries):
        advice = '; separate policies with "---", or put them in a List'
        if isinstance(node, Scalar):
            advice = f", not the text {quoted(node.text)}"
        place.error(node.line, f"expected a policy: a mapping with apiVersion, kind, metadata and spec{advice}")
        return None
    kind = node.values.get("kind")
    if kind is None:
        misspelt = closest("kind", list(node.values)[:20])
        advice = f"is {quoted(misspelt)} meant to be it?" if misspelt else f"give {NAMESPACED} or {CLUSTER}"
        place.error(node.key_lines[misspelt] if misspelt else node.line, f'the field "kind" is missing; {advice}')
        return None
    word = text_at(kind) or ""
    if word in LISTS:
        place.error(kind.line, "a List may not hold another List")
        return None
    if word == WORKLOAD_KIND:
        place.error(kind.line, f"a {word} is no policy; keep it apart from them, and give its file to --workload-kinds")
        return None
    meant = word if word in POLICIES else closest(word, POLICIES)
    if meant is None:
        Choice("kind", [*POLICIES]).read(kind, place.key("kind"))
    return meant


def _scope(documents: Sequence[Node]) -> frozenset[str] | None:
    """Return the namespaces that an invalid file has policies for, or None if it might affect others too."""
    namespaces = set()
    for document in documents:
        items = child(document, "items") if text_at(document, "kind") in LISTS else None
        for node in items.items if isinstance(items, Items) else [document]:
            namespace = text_at(node, "metadata", "namespace")
            if text_at(node, "kind") != NAMESPACED or namespace is None or not _is_namespace(namespace):
                return None
            namespaces.add(namespace)
    return frozenset(namespaces) or None


def _is_namespace(name: str) -> bool:
    return len(name) <= DNS_LABEL.longest and bool(re.fullmatch(DNS_LABEL.pattern, name))
