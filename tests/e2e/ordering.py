"""Orders tests so that each slow one is the first that a worker runs, and none holds up the end of the run."""

import math


def slow_first(tests, is_slow, workers):
    """xdist's worksteal cuts the list into one stretch for each worker, with the shorter stretches first."""
    slow, others = [each for each in tests if is_slow(each)], [each for each in tests if not is_slow(each)]
    ordered = []
    for left in range(workers, 0, -1):
        size = (len(slow) + len(others)) // left
        taken = min(size, math.ceil(len(slow) / left))
        ordered += slow[:taken] + others[: size - taken]
        slow, others = slow[taken:], others[size - taken :]
    return ordered
