"""Resources and their quantities, such as `500m` and `2Gi`."""

import math
import re
from collections.abc import Mapping

_QUANTITY = re.compile(r"([+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?)([numkMGTPE]?|[KMGTPE]i)")
_FACTORS = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3}
_FACTORS |= {prefix: 1000.0**power for power, prefix in enumerate("kMGTPE", 1)}
_FACTORS |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)}
_LARGEST = 2.0**63  # as in Kubernetes, and so that no sum of amounts is infinite

# Whole devices and slices of them, but not their memory or cores.
GPU = re.compile(r".+/v?gpu(\.shared)?|nvidia\.com/mig-.+|gpu\.intel\.com/(i915|xe)")


def parse_quantity(value: str | float) -> float:
    """Return the amount in base units, or 0 for what the API server would have refused."""
    parts = _QUANTITY.fullmatch(str(value))
    try:
        amount = float(parts[1]) * _FACTORS[parts[2]] if parts else 0.0
    except ValueError:
        return 0.0
    return min(max(amount, -_LARGEST), _LARGEST) if math.isfinite(amount) else 0.0


def format_quantity(amount: float) -> str:
    """Write the amount in its shortest form, such as 0.5, 8 or 64Gi."""
    whole = (f"{amount / size:.0f}{unit}" for unit, size in _FACTORS.items() if size > 1 and amount % size == 0)
    return min((f"{amount:.15g}", *whole), key=len)


def is_at_least(amount: float, minimum: float) -> bool:
    """Amounts are floats, in which 700m and 100m add up to a little less than 800m."""
    return amount >= minimum or math.isclose(amount, minimum, rel_tol=1e-14)


def gpus_in(amounts: Mapping[str, float]) -> float:
    return sum(amount for name, amount in amounts.items() if GPU.fullmatch(name))
