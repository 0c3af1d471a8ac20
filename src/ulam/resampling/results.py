"""The results of a bootstrap and of a jackknife, of a fit or of any other statistic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.results.estimate import Estimate
from ulam.results.result import Figures, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    def figures(self) -> Figures:
        title = f"Bootstrap replicates ({self.scheme})"
        figures: Figures = {title: self.plot_histograms}
        if sum(bool(estimate.error) and not estimate.remark for estimate in self) > 1:
            figures[f"{title}, two at a time"] = self.plot_corner
        return figures

    def plot_histograms(self, names: Sequence[str] | str | None = None) -> "Figure":
        """The replicates of each quantity, or of those named, with its value and interval."""
        from ulam.results.histograms import draw_histograms

        return draw_histograms(self._replicates_of(names), "replicates")

    def plot_corner(self, names: Sequence[str] | str | None = None) -> "Figure":
        """The replicates of each pair of quantities, or of those named."""
        from ulam.results.histograms import draw_corner

        return draw_corner(self._replicates_of(names), "replicates")

    def _replicates_of(self, names: Sequence[str] | str | None) -> dict[Estimate, Floats]:
        columns = dict(zip(self.estimates, self.replicates.T, strict=True))
        return {estimate: columns[estimate] for estimate in self._chosen(names)}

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

    def figures(self) -> Figures:
        from ulam.resampling.plots import draw_influences

        unit = "row" if len(self.pseudo_values) == self.n else "group of rows"
        return {f"The influence of each {unit}": partial(draw_influences, self, unit)}

    def _aside(self, estimate: Estimate) -> str:
        return _beside("bias-corrected", estimate.bias_corrected, estimate)


def _beside(label: str, number: float | None, estimate: Estimate) -> str:
    return "" if number is None else f"{label} {estimate.digits().number(number)}"
