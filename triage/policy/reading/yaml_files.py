"""Opens a file of test cases or of workload kinds."""

from pathlib import Path

from triage.policy.reading.problems import Problems
from triage.yaml.nodes import MAX_FILE_BYTES, Node
from triage.yaml.parsing import parse


def read_documents(path: Path, problems: Problems, expected: str) -> tuple[Node, ...]:
    """`expected` names what an empty file lacks. Bad input is added to `problems`, and never raises."""
    try:
        with path.open("rb") as file:
            documents = parse(file.read(MAX_FILE_BYTES + 1), problems.add).documents
    except OSError as error:
        problems.add(0, f"cannot be read: {error.strerror}")
        return ()
    if not documents and not problems:
        problems.add(0, f"has no {expected}")
    return documents
