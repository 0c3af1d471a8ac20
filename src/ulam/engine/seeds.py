"""From the user's `rng=` to a seed, and from a seed to the key of the random streams."""

import numbers
import secrets
from typing import TypeAlias

import numpy as np

from ulam.errors import InputError

Rng: TypeAlias = "int | np.random.Generator | None"

# Seeds that we choose survive JSON readers that hold every number in a float64.
_SEED_BITS = 48


def choose_seed(rng: Rng) -> int:
    if rng is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(rng, numbers.Integral) and not isinstance(rng, bool) and int(rng) >= 0:
        return int(rng)
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**_SEED_BITS))
    raise InputError(
        f"The seed (rng) must be a whole number from 0 up, a numpy.random.Generator or None, "
        f"not {rng!r}."
    )


def key_of(seed: int) -> int:
    """A seed of any size as a Philox key, signed as kernels take their integers."""
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)[0])
