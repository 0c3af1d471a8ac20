"""What a formula and a Python function have in common as models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ulam.fitting.observations import Observations
from ulam.fitting.parameters import Parameters
from ulam.functions.function import Function


@dataclass(frozen=True, eq=False)
class Model:
    """A model bound to its data. It always sees the whole of x, in order."""

    function: Function
    """From the free parameters to a value for each row."""
    parameters: Parameters
    observations: Observations
    heading: Sequence[str]
    naming_hint: str = ""
    """Added to an error that a mistyped name could cause."""


@dataclass(frozen=True, eq=False)
class OfFreeParameters:
    """Calls a model of all its parameters, given the free ones."""

    model: Callable[[list[Any]], Any]
    parameters: Parameters

    def __call__(self, point: Any) -> Any:
        return self.model(self.parameters.complete(point))


def bind(model: Callable[[list[Any]], Any], parameters: Parameters, rows: int) -> Function:
    return Function(OfFreeParameters(model, parameters), parameters.free, rows, "the model")
