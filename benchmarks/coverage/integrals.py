"""Coverage of integrals on Genz's families: `python -m benchmarks.coverage.integrals`."""

import sys
import warnings

import numpy as np

import ulam
from benchmarks import genz


def trials(family, count, **options):
    """For each random case: whether each interval covers, its errors off, and any problem."""
    rows = []
    for seed in range(count):
        generator = np.random.default_rng([seed, *family.encode()])
        dimensions = int(generator.integers(2, 21))
        case = genz.case(family, dimensions, generator)
        with warnings.catch_warnings(action="ignore", category=ulam.UnreliableResultWarning):
            result = ulam.integrate(case.function, [(0, 1)] * dimensions, rng=seed, **options)
        ends = [result.interval(level) for level in (0.6827, 0.95)]
        off = abs(result.value - case.exact) / result.error
        rows.append(
            [*(low <= case.exact <= high for low, high in ends), off, bool(result.problems)]
        )
    return np.array(rows).T


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(
        "| Family | 68.27% | 95% | Silently 5 errors off | With a problem |\n|---|---|---|---|---|"
    )
    for family in genz.DIFFICULTY:
        narrow, wide, off, flagged = trials(family, count)
        silent = np.count_nonzero((off > 5) & (flagged == 0))
        print(
            f"| {family} | {100 * narrow.mean():.1f} | {100 * wide.mean():.1f} | {silent} | "
            f"{flagged.sum():.0f} |",
            flush=True,
        )
