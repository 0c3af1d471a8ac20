"""What every kind of error on a fit can do besides: predict, and draw the fit with its band."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ulam.fitting.fitted import Fitted
from ulam.fitting.prediction import Prediction, Spread, predict
from ulam.results.level import check_level
from ulam.results.result import Figures, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIT_TITLE = "The fit and its residuals"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OfFit(Result):
    fitted: Fitted

    def predict(
        self, x: Any = None, *, sigma: ArrayLike | None = None, level: float | None = None
    ) -> Prediction:
        """The fitted curve at new places, with its band by this kind of error.

        Parameters
        ----------
        x
            Values of the predictor, or a table if there are several. By default the rows that
            were fitted.
        sigma
            The error bars of new measurements, for `prediction_interval`. Needed only if those of
            the data differ from row to row.
        level
            By default the result's own.
        """
        return predict(self, x, sigma, self.level if level is None else check_level(level))

    def plot_fit(self) -> Figure:
        """The data, the curve with its confidence and prediction bands, and the residuals."""
        from ulam.fitting.plots import draw_fit

        return draw_fit(self)

    def figures(self) -> Figures:
        return {**super().figures(), FIT_TITLE: self.plot_fit}

    def spread(self) -> Spread:
        """How this kind of error carries over to the curve."""
        return Spread(self, self.fitted.noise_dof)
