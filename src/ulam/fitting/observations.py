"""The data of a least-squares problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ulam.arrays import Floats


@dataclass(frozen=True, eq=False)
class Observations:
    """What the model should give, with standard deviations if they are known."""

    y: Floats
    sigma: Floats | None
    predictors: Sequence[Floats]
    place: Callable[[int], str]
    """Where a row came from, for messages."""
