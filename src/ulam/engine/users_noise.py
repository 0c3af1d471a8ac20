"""Keeps a function that draws its own random numbers from repeating them.

Each worker, and each attempt at a run, starts with the same state of a seeded generator. They would
all draw one noise, and the error would come out too small.
"""

import pickle
import random
from collections.abc import Iterable
from typing import Any

import numpy as np


def is_generator(value: object) -> bool:
    kinds = np.random.Generator | np.random.RandomState | np.random.BitGenerator
    return isinstance(value, kinds) or type(value) is random.Random


class Generators:
    """Watches those that a function holds, and the global ones of NumPy and Python."""

    def __init__(self, held: Iterable[Any]) -> None:
        shared = [np.random.get_bit_generator(), random.random.__self__]  # type: ignore[attr-defined]
        sources = [getattr(generator, "_bit_generator", generator) for generator in held]
        self._unused = {source: pickle.dumps(source) for source in [*sources, *shared]}

    def reseed_those_used(self) -> bool:
        """Whether any has been drawn from. One that is only copied is left as it is."""
        used = [source for source, state in self._unused.items() if pickle.dumps(source) != state]
        for source in used:
            del self._unused[source]
            if isinstance(source, random.Random):
                source.seed()
            else:
                source.state = type(source)().state
        return bool(used)
