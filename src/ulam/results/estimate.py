"""One quantity with its uncertainty."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ulam.engine.codec import stored
from ulam.results.digits import Digits
from ulam.results.level import DEFAULT_LEVEL, check_level

Interval: TypeAlias = Callable[[float], tuple[float, float]]
"""Gives the ends of an interval at any level."""


@stored("estimate")
@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A value and its uncertainty.

    Attributes
    ----------
    value
        The best value. For a resampled estimate it is that of the full data.
    error
        A standard deviation, whatever the level is.
    mc_error
        The part of the uncertainty that more samples would remove. For a bootstrap it is the
        standard deviation of `error` from one seed to another.
    median, bias
        The replicates' median, and the bias that resampling finds. None where not defined.
    remark
        What is special about this quantity, such as being fixed or on a bound.
    """

    name: str
    value: float
    error: float
    interval_rule: Interval
    level: float = DEFAULT_LEVEL
    mc_error: float = field(default=0.0, kw_only=True)
    median: float | None = field(default=None, kw_only=True)
    bias: float | None = field(default=None, kw_only=True)
    remark: str = field(default="", kw_only=True)

    def interval(self, level: float | None = None) -> tuple[float, float]:
        """The (low, high) ends of the interval at `level`, by default the result's own."""
        low, high = self.interval_rule(self.level if level is None else check_level(level))
        return float(low), float(high)

    @property
    def bias_corrected(self) -> float | None:
        """The value less the bias that resampling finds; None where there is no such estimate."""
        return None if self.bias is None else self.value - self.bias

    def to_dict(self) -> dict[str, Any]:
        low, high = self.interval()
        entries = {"value": self.value, "error": self.error, "low": low, "high": high}
        optional = {
            "median": self.median,
            "bias_corrected": self.bias_corrected,
            "mc_error": self.mc_error or None,
        }
        entries |= {key: number for key, number in optional.items() if number is not None}
        return {key: finite_or_none(number) for key, number in entries.items()}

    def digits(self) -> Digits:
        return Digits.following(self.value, self.error, self.interval(DEFAULT_LEVEL))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ± {self.error:{spec}}" if spec else str(self)

    def __str__(self) -> str:
        return self.digits().measurement()

    def __repr__(self) -> str:
        return f"{self.name} = {self}" + (f" ({self.remark})" if self.remark else "")

    def _repr_html_(self) -> str:
        from ulam.results.html import as_line

        return as_line(self)


def finite_or_none(number: float) -> float | None:
    """Strict JSON has no NaN or infinity."""
    return float(number) if math.isfinite(number) else None
