"""Writes every generated file. `make generate` runs it."""

from pathlib import Path

from generators.causes_page import page
from generators.chart_kinds import chart_kinds
from generators.policy_schemas import schema_files
from generators.record_crd import record_files
from generators.scope_crd import scope_files

ROOT = Path(__file__).parents[1]


def generated_files() -> dict[Path, str]:
    """Return each file's content, by its path in the repository."""
    return {
        **schema_files(),
        **record_files(),
        **scope_files(),
        Path("docs/causes.md"): page(),
        Path("charts/pod-triage/files/workload-kinds.json"): chart_kinds(),
    }


if __name__ == "__main__":
    for path, content in generated_files().items():
        (ROOT / path).write_text(content, encoding="utf-8")
        print(path)
