"""Draws from Markov chains, with errors that allow for their memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.accumulators import Moments
from ulam.engine.codec import stored
from ulam.engine.linalg import norms
from ulam.errors import listed, require_choice
from ulam.results.digits import Digits
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.result import Figures, Problem, Result
from ulam.statistics.convergence import Diagnosis, folded_size, rhat_limit
from ulam.statistics.diagnostics import has_heavy_tail
from ulam.statistics.intervals import Percentile, replicate_quantile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_EFFECTIVE = 100
_HEAVY_TAIL_SHAPE = 0.4
"""The variance is infinite from ½, and the estimate is good to about a tenth."""
_DIAGNOSTICS = "ess", "ess_tail", "rhat"


@stored("samples")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Samples(Result):
    """Each estimate is a mean; its `error` the standard deviation, and `mc_error` the mean's own.

    Attributes
    ----------
    draws
        Of shape (chain, draw, parameter), with the warm-up removed.
    observed
        The draws of each further quantity, of shape (chain, draw).
    ess, ess_tail, rhat
        For each estimate: the bulk and tail effective sample sizes, and the split R-hat of ranks.
    acceptance, divergences
        The share of moves accepted, and how many Hamiltonian trajectories blew up.
    sampler, evaluations
        What drew them, and how often it evaluated the density, warm-up included.
    """

    draws: Floats
    observed: Mapping[str, Floats]
    ess: Floats
    ess_tail: Floats
    rhat: Floats
    acceptance: float
    divergences: int
    sampler: str
    evaluations: int

    @property
    def series(self) -> dict[str, Floats]:
        """The draws of every estimate, by name."""
        return dict(zip(self.names, self.draws.transpose(2, 0, 1), strict=False)) | dict(
            self.observed
        )

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them. Needs the `arviz` extra."""
        import arviz

        if arviz.__version__.startswith("0."):
            return arviz.from_dict(posterior=self.series)
        return arviz.from_dict({"posterior": self.series})

    def plot(self, kind: str = "corner") -> Figure:
        """A ``"corner"`` plot of the draws, or each chain's ``"trace"``."""
        from ulam.mcmc.plots import draw_traces

        require_choice("kind", kind, ["corner", "trace"])
        return self.plot_corner() if kind == "corner" else draw_traces(self)

    def plot_corner(self, names: Sequence[str] | str | None = None) -> Figure:
        """The draws of each pair of quantities, or of those named."""
        from ulam.results.histograms import draw_corner

        series = self.series
        return draw_corner({e: series[e.name].ravel() for e in self._chosen(names)}, "draws")

    def figures(self) -> Figures:
        return {"The draws": self.plot_corner, "Each chain's trace": lambda: self.plot("trace")}

    def to_dict(self) -> dict[str, Any]:
        result = super().to_dict()
        for k, entry in enumerate(result["estimates"].values()):
            entry |= {key: finite_or_none(getattr(self, key)[k]) for key in _DIAGNOSTICS}
        return result | {
            key: getattr(self, key) for key in ("sampler", "acceptance", "divergences")
        }

    def _titles(self) -> list[str]:
        return [*super()._titles(), "mean ± its error", "ESS", "R-hat"]

    def _cells(self, estimate: Estimate) -> list[str]:
        k = self.names.index(estimate.name)
        # The spread sets the first column's digits, which hides most of what a long run knows.
        value, error = estimate.value, estimate.mc_error or 0.0
        mean = Digits.following(value, error, (value - error, value + error)).measurement()
        figures = [f"{self.ess[k]:.0f}", f"{self.rhat[k]:.3f}"] if error else ["", ""]
        return [*super()._cells(estimate)[:2], mean, *figures]


def fields_of(
    names: Sequence[str], series: Floats, diagnoses: Sequence[Diagnosis], level: float
) -> dict[str, Any]:
    """For draws of shape (quantities, chains, draws)."""
    flat = series.reshape(len(series), -1)
    moments = Moments.of(flat.T)
    estimates = []
    rows = zip(names, moments.mean.tolist(), norms(moments.factor).tolist(), diagnoses, strict=True)
    for name, mean, deviation, diagnosis in rows:
        ordered = diagnosis.ordered
        mc_error = deviation / math.sqrt(diagnosis.ess_mean) if deviation else 0.0
        median = replicate_quantile(ordered, 0.5)
        estimates.append(
            Estimate(
                name, mean, deviation, Percentile(ordered), level, mc_error=mc_error, median=median
            )
        )
    shared = {"estimates": estimates, "factor": moments.factor, "level": level, "n": flat.shape[1]}
    return shared | {key: np.array([getattr(d, key) for d in diagnoses]) for key in _DIAGNOSTICS}


def undefined_notes(role: str, count: int, remedy: str) -> list[str]:
    cause = f"The {role} was NaN or +inf at {count:,} proposals, which were rejected."
    return [f"{cause} {remedy}"] if count else []


def constancy_notes(names: Sequence[str], diagnoses: Sequence[Diagnosis]) -> list[str]:
    """An error of zero may only mean that a rare event was never seen."""
    constant = [name for name, d in zip(names, diagnoses, strict=True) if d.is_constant]
    if not 0 < len(constant) < len(names):
        return []
    return [f"{listed(constant[:8])} never changed: either constant, or too rare for this run."]


def convergence_problems(
    names: Sequence[str],
    series: Floats,
    diagnoses: Sequence[Diagnosis],
    wanted: float,
    remedy: str,
    slow_tails: Mapping[str, bool] | None = None,
) -> list[Problem]:
    """`wanted` is the effective sample size asked for. Constant quantities are passed over.

    `slow_tails` holds what is known of any tails from the density, which overrules the draws.
    """
    moving = [
        (n, s, d) for n, s, d in zip(names, series, diagnoses, strict=True) if not d.is_constant
    ]
    if not moving:
        cause = "The chains never moved, so they say nothing of the spread."
        return [Problem("stuck", cause, "Check the density and the start.")]
    problems, chains = [], series.shape[1]
    least = min(d.least_ess for *_, d in moving)
    limit = rhat_limit(chains, max(least, 25 * chains), len(moving))
    if suspects := [values for _, values, d in moving if d.rhat > limit]:
        # R-hat also compares distances from the median, which can mix slowest of all.
        slowest = min(least, *map(folded_size, suspects))
        limit = rhat_limit(chains, max(slowest, 25 * chains), len(moving))
    if apart := [name for name, _, diagnosis in moving if diagnosis.rhat > limit]:
        cause = (
            f"The chains disagree on {listed(apart[:8])} (R-hat up to "
            f"{max(d.rhat for *_, d in moving):.3g})."
        )
        problems.append(Problem("chains-disagree", cause, remedy))
    elif least < max(wanted, FEWEST_EFFECTIVE):
        problems.append(
            Problem(
                "few-effective-draws", f"The chains hold only {least:.0f} effective draws.", remedy
            )
        )
    known = slow_tails or {}
    if heavy := [name for name, _, d in moving if known.get(name, _may_lack_variance(d.ordered))]:
        cause = (
            f"The tails of {listed(heavy[:8])} are so heavy that there may be no finite variance."
        )
        problems.append(
            Problem("heavy-tails", cause, "Quote the median and the interval, which still hold.")
        )
    return problems


def _may_lack_variance(ordered: Floats) -> bool:
    """A spike, as in Gamma(0.05), also dwarfs the quartiles; but its tail is light."""
    return _tail_shape(ordered) > _HEAVY_TAIL_SHAPE and has_heavy_tail(ordered)


def _tail_shape(ordered: Floats) -> float:
    """Of a generalised Pareto law for the furthest draws, by Hosking and Wallis's moments."""
    count, median = int(2 * math.sqrt(len(ordered))), ordered[len(ordered) // 2]
    ends = np.append(median - ordered[: count + 1], ordered[-count - 1 :] - median)
    furthest = np.sort(ends)[::-1]
    excesses = furthest[:count] - furthest[count]
    if not excesses[0] > 0:
        return 0.0
    weighted = np.average(np.arange(count) + 0.35, weights=excesses / excesses[0]) / count
    return float(2 - 1 / max(1 - 2 * weighted, 1e-9))
