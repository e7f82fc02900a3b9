"""The shipped workload kinds, as the chart needs them to derive their rights."""

import json

import yaml

from triage.policy.reading.workload_kinds import SHIPPED


def chart_kinds() -> str:
    specs = {name: [each["spec"] for each in yaml.safe_load_all(path.read_bytes())] for name, path in SHIPPED.items()}
    return "{\n" + ",\n".join(f"  {json.dumps(name)}: {json.dumps(some)}" for name, some in specs.items()) + "\n}\n"
