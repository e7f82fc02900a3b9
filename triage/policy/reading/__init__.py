"""Reads policies from files, text and custom resources. Whatever is ambiguous is refused, with its line and cause.

`fields` has typed fields that can read any YAML format. `labels`, `rules` and `policies` use them to define the format
of policies. `file_search` lists the files, `files` opens them, and `documents` reads their content.
`workload_kinds` has the format of operators' kinds, and `yaml_files` opens their files and those of test cases.
`copies` writes what was read as YAML again, for the controller to publish.
"""

from triage.policy.reading.documents import read_resource, read_text
from triage.policy.reading.files import read_paths

__all__ = ["read_paths", "read_resource", "read_text"]
