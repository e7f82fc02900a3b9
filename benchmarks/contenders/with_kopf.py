"""kopf, with a handler that only counts."""

import itertools
from typing import Any

import kopf

_SEEN = itertools.count(1)


@kopf.on.login()
def sign_in(**options: Any) -> Any:
    return kopf.login_with_kubeconfig(**options)


@kopf.on.event("pods")
async def count(**_: Any) -> None:
    if (seen := next(_SEEN)) % 100 == 0:
        print(seen, flush=True)


kopf.run(standalone=True, clusterwide=True)
