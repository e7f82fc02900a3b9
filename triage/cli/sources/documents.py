"""Splits a dump into JSON documents, however deeply they are nested."""

from functools import partial

from triage.kube.nesting import decode_deep
from triage.yaml.dumps import split_dump

documents = partial(split_dump, decode_json=decode_deep)
