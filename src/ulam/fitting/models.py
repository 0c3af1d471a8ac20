"""What a formula and a Python function have in common as models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ulam.fitting.observations import Observations
from ulam.fitting.parameters import Parameters, is_named
from ulam.functions.formula import normalise
from ulam.functions.function import Function


class Options(NamedTuple):
    """As given to `ulam.fit`."""

    sigma: Any
    sigma_of: str | None
    p0: Any
    bounds: Any
    fixed: Any
    nan_policy: str
    compile: bool

    @property
    def declared(self) -> set[str]:
        """The names that a start, a bound or a fixed value shows to be parameters."""
        named = filter(is_named, (self.p0, self.bounds, self.fixed))
        return {normalise(str(name)) for option in named for name in dict(option)}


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
