"""Each method's real coverage on the user's own design, by simulating the experiment."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.seeds import key_of
from ulam.engine.vector import LANES
from ulam.errors import InputError, listed, require_count
from ulam.fitting.compare import METHODS, FitComparison, Settings, compare_errors
from ulam.fitting.fitted import Fitted
from ulam.fitting.rehearsal import Rehearsal
from ulam.fitting.result import Fit
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.level import percent
from ulam.results.page import advice, method_cell
from ulam.results.result import Figures, Problem, Result
from ulam.statistics.binomial import Binomial

MAX_TRIALS = 10**6

_RESAMPLES = 499
_ROWS_OVER_ALL_TRIALS = 2 * 10**6
# Coverage counts as sound within this of the level, plus two and a half binomial errors.
_TOLERANCE = 0.03


@stored("fit-coverage")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Coverage(Result):
    """How often each method's interval held the truth. Its own estimates are the recommended's.

    Attributes
    ----------
    methods
        For each method, each quantity's coverage, from 0 to 1, with its binomial error.
    widths
        For each method, each quantity's median width.
    recommended, reason
        The method to quote for this design, and why.
    """

    methods: Mapping[str, Result]
    widths: Mapping[str, Floats]
    recommended: str
    reason: str

    def to_dict(self) -> dict[str, Any]:
        methods = {name: result.to_dict() for name, result in self.methods.items()}
        for name, method in methods.items():
            for entry, width in zip(method["estimates"].values(), self.widths[name], strict=True):
                entry["width"] = finite_or_none(width)
        choice = {"recommended": self.recommended, "reason": self.reason}
        return super().to_dict() | choice | {"methods": methods}

    def figures(self) -> Figures:
        from ulam.fitting.plots import draw_coverage

        return {"Coverage": functools.partial(draw_coverage, self)}

    def _table(self) -> list[list[str]]:
        rows = [["", "  method", "coverage (%)", "median width", ""]]
        for k, name in enumerate(self.names):
            for method, result in self.methods.items():
                mark = method_cell(method, self.recommended)
                figure = f"{100 * result[k].value:.1f} ± {100 * result[k].error:.1f}"
                rows.append([name, mark, figure, f"{self.widths[method][k]:.3g}", result[k].remark])
                name = ""
        return rows

    def _paragraphs(self) -> list[str]:
        return [advice(self.recommended, self.reason), *super()._paragraphs()]


@dataclass(frozen=True, eq=False)
class _Trials:
    rehearsal: Rehearsal
    methods: Sequence[str]
    level: float
    settings: Settings

    def __call__(self, trials: range) -> Floats:
        """Ends of shape (trials, methods, quantities, 2); NaN where there is no answer."""
        size = len(self.rehearsal.fitted.quantities.names)
        ends = np.full((len(trials), len(self.methods), size, 2), np.nan)
        for found, trial, fitted in zip(ends, trials, self.rehearsal.repeats(trials), strict=True):
            self._try(found, fitted, self.settings._replace(seed=self.settings.seed + 1 + trial))
        return ends

    def _try(self, ends: Floats, fitted: Fitted, settings: Settings) -> None:
        try:
            fit = Fit.of(fitted, self.level, None, Scheduler(1, progress=False))
        except InputError:
            return
        for found, name in zip(ends, self.methods, strict=True):
            try:
                result = METHODS[name](fit, settings)
                found[:] = [result[k].interval() for k in range(len(found))]
            except InputError:
                continue


def coverage_of(
    fit: Fit,
    n_trials: int | None,
    methods: Any,
    sigma: Any,
    n_resamples: int | None,
    priors: Any,
    seed: int,
) -> Coverage:
    if n_trials is None:
        n_trials = min(1000, max(200, _ROWS_OVER_ALL_TRIALS // fit.n))
    count = require_count("n_trials", n_trials, 20, MAX_TRIALS)
    rehearsal = Rehearsal.of(fit, sigma, key_of(seed))
    # Its results are no part of this one, and must not be taken for it from a checkpoint.
    unrecorded = dataclasses.replace(fit.scheduler, journal=None)
    usual = compare_errors(
        dataclasses.replace(fit, scheduler=unrecorded), methods, n_resamples, priors, seed
    )
    trial = Settings(n_resamples or _RESAMPLES, seed, priors, is_trial=True)
    result_of = functools.partial(_counted, fit, rehearsal, usual, seed)
    ends = fit.scheduler.collect(
        _Trials(rehearsal, list(usual.methods), fit.level, trial),
        split(count, LANES, LANES),
        label="Coverage",
        # A trial of few rows is mostly Python.
        threads_help=fit.n > 500 and fit.fitted.curve.program is not None,
        partial=result_of,
    )
    return result_of(ends)


def _counted(
    fit: Fit, rehearsal: Rehearsal, usual: FitComparison, seed: int, ends: Floats
) -> Coverage:
    count = len(ends)
    varying = [k for k, estimate in enumerate(fit) if estimate.remark != "fixed"]
    ends, truth = ends[:, :, varying], fit.values[varying]
    hits = ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).sum(axis=0)
    widths = np.median(np.nan_to_num(np.diff(ends)[..., 0], nan=math.inf, posinf=math.inf), axis=0)
    shared: dict[str, Any] = {
        "level": fit.level,
        "n": count,
        "heading": fit.heading,
        "method": (
            f"How often {percent(fit.level)} intervals held the truth, in {count} repeats of the "
            f"fitted model with {rehearsal.description}; seed {seed}."
        ),
        "seed": seed,
        "fingerprint": fit.fingerprint,
    }
    names = [fit.names[k] for k in varying]
    results = {
        method: _tally(names, row, shared) for method, row in zip(usual.methods, hits, strict=True)
    }
    recommended, reason, problems = _verdict(results, usual.recommended)
    failures = np.isnan(ends[:, :, 0, 0]).sum(axis=0).tolist()
    return Coverage(
        **shared,
        estimates=results[recommended].estimates,
        factor=results[recommended].factor,
        problems=[*(p for p in fit.problems if p.code not in rehearsal.imitated), *problems],
        notes=[
            f"For {method}: {failed} repeats had no answer, and count as misses."
            for method, failed in zip(results, failures, strict=True)
            if failed
        ],
        methods=results,
        widths=dict(zip(results, widths, strict=True)),
        recommended=recommended,
        reason=reason,
    )


def _tally(names: Sequence[str], hits: Any, shared: Mapping[str, Any]) -> Result:
    count, level, estimates = shared["n"], shared["level"], []
    allowed = min(_TOLERANCE, (1 - level) / 2) + 2.5 * math.sqrt(level * (1 - level) / count)
    for name, hit in zip(names, hits.tolist(), strict=True):
        share, middle = hit / count, (hit + 0.5) / (count + 1)
        error = math.sqrt(middle * (1 - middle) / count)
        estimate = Estimate(name, share, error, Binomial(hit, count, 1.0), level, mc_error=error)
        if abs(share - level) > allowed:
            remark = "too short" if share < level else "too long"
            estimate = dataclasses.replace(estimate, remark=remark)
        estimates.append(estimate)
    return Result(estimates=estimates, factor=np.diag([e.error for e in estimates]), **shared)


def _verdict(results: Mapping[str, Result], usual: str) -> tuple[str, str, list[Problem]]:
    def miss(name: str) -> tuple[bool, float]:
        """Covering too seldom is worse than too often."""
        gaps = results[name].values - results[name].level
        return bool(short(name)), float(np.abs(gaps).max())

    def short(name: str) -> list[str]:
        return [estimate.name for estimate in results[name] if estimate.remark == "too short"]

    if not any(estimate.remark for estimate in results[usual]):
        return usual, "It is the one that compare() recommends, and it covers as it should.", []
    best = min(results, key=miss)
    reason = "It comes closest to the level here"
    reason += "." if best == usual else f", although compare() recommends {usual}."
    cause = f"No method's interval for {listed(short(best))} covers as often as it should."
    problem = Problem("poor-coverage", cause, "Add rows, give error bars, or fix a parameter.")
    return best, reason, [problem] if short(best) else []
