"""The results of a bootstrap and of a jackknife, of a fit or of any other statistic."""

from dataclasses import dataclass
from typing import Any

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.results.estimate import Estimate
from ulam.results.result import Result


@stored("bootstrap")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bootstrap(Result):
    """Errors from resampling with replacement.

    Attributes
    ----------
    replicates
        The quantities in each usable resample, of shape (resamples, quantities).
    n_resamples, n_dropped
        How many resamples were drawn, and how many of those had no answer.
    scheme, interval_method
        How the resamples were drawn, and how the intervals were formed.
    """

    replicates: Floats
    n_resamples: int
    scheme: str
    interval_method: str

    @property
    def n_dropped(self) -> int:
        return self.n_resamples - len(self.replicates)

    def to_dict(self) -> dict[str, Any]:
        counts = {"n_resamples": self.n_resamples, "n_dropped": self.n_dropped}
        return (
            super().to_dict() | counts | {"scheme": self.scheme, "interval": self.interval_method}
        )

    def _aside(self, estimate: Estimate) -> str:
        return _beside("median", estimate.median, estimate)


@stored("jackknife")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Jackknife(Result):
    """Errors from leaving out one row at a time.

    Attributes
    ----------
    pseudo_values
        N·(full value) − (N − 1)·(value without the row), of shape (rows, quantities).
    """

    pseudo_values: Floats

    def _aside(self, estimate: Estimate) -> str:
        return _beside("bias-corrected", estimate.bias_corrected, estimate)


def _beside(label: str, number: float | None, estimate: Estimate) -> str:
    return "" if number is None else f"{label} {estimate.digits().number(number)}"
