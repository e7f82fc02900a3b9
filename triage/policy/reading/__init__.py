"""Reads policies from files, text and custom resources. What could be misread is refused, with its place and cause.

`decoding`, `parsing`, `nodes` and `fields` know nothing of policies, and can read any YAML format. `labels`, `rules`
and `policies` define this one, for the reader (`documents`, `finding`, `files`) and for the schemas (`generate`).
"""

from triage.policy.reading.documents import read_bytes, read_resource, read_text
from triage.policy.reading.exit_codes import parse_exit_codes
from triage.policy.reading.files import read_paths, refuse_duplicates
from triage.policy.reading.finding import fingerprint

__all__ = [
    "fingerprint",
    "parse_exit_codes",
    "read_bytes",
    "read_paths",
    "read_resource",
    "read_text",
    "refuse_duplicates",
]
