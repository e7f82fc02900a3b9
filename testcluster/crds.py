"""The CRDs of what the controller writes. Those of policies are left to the tests that are about them."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml

from testcluster.api import Api, ApiError

_CRDS = Path(__file__).parents[1] / "charts/pod-triage/crds"


def install_output_crds(api: Api) -> None:
    """Several test workers may do this at once."""
    for path in sorted(_CRDS.glob("*.yaml")):
        crd = yaml.safe_load(path.read_bytes())
        if not (kind := crd["spec"]["names"]["kind"]).endswith("TriagePolicy"):
            with suppress(ApiError):
                api.create(crd)
            api.wait_for(f"{kind} to be served", partial(api.path, kind))
