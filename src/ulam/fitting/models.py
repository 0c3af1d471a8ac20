"""A model as the solver sees it, whatever its form and its noise."""

from dataclasses import dataclass

from ulam.fitting.observations import Observations
from ulam.fitting.parameters import Parameters
from ulam.functions.function import Function


@dataclass(frozen=True, eq=False)
class Model:
    """A model bound to its data."""

    function: Function
    """From the free parameters to a value for each row."""
    parameters: Parameters
    observations: Observations
    naming_hint: str = ""
    """Added to an error that a mistyped name could cause."""
