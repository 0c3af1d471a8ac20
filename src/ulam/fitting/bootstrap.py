"""The bootstrap of a fit."""

from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.seeds import key_of
from ulam.errors import InputError, require_choice
from ulam.fitting.refits import Refits, Refitted
from ulam.fitting.resampled import result_fields
from ulam.fitting.result import Fit
from ulam.fitting.solution import Solution
from ulam.resampling.counts import draw_counts
from ulam.resampling.results import Bootstrap
from ulam.resampling.summaries import resample_count, summarise_bootstrap
from ulam.results.result import Problem

# In standard errors: a hundredth of the Monte Carlo error of an interval's end.
_TOLERANCE = 1e-4
_TOLERATED_FAILURES = 0.05


@dataclass(frozen=True, eq=False)
class _Pairs:
    refits: Refits
    key: int

    def __call__(self, resamples: range) -> Refitted:
        counts = draw_counts(self.key, resamples, len(self.refits.design.y))
        return self.refits(counts, len(resamples))


def bootstrap_fit(
    fit: Fit, n_resamples: int | None, scheme: str, interval: str, seed: int
) -> Bootstrap:
    require_choice("scheme", scheme, ["auto", "pairs"])
    require_choice("interval", interval, ["auto", "percentile"])
    count = resample_count(n_resamples, fit.n)

    def run(solution: Solution) -> tuple[Floats, list[str]]:
        refits = Refits.of(solution.problem, solution.optimum, count, _TOLERANCE)
        blocks = fit.scheduler.run(
            _Pairs(refits, key_of(seed)),
            refits.blocks(count),
            label="Bootstrap",
            threads_help=refits.threads_help,
        )
        usable = [shifts if solved.all() else shifts[solved] for shifts, solved in blocks]
        return np.concatenate(usable), solution.problem.function.notes

    moves, notes = fit.solution.refitted(run)
    problems, dropped = [], count - len(moves)
    failure = f"{dropped} of {count} resamples have no unique best fit"
    if len(moves) < 2:
        raise InputError(f"{failure}: the bootstrap needs more distinct rows.")
    if dropped > _TOLERATED_FAILURES * count:
        cause = f"{failure}, and the rest understate the error."
        problems.append(Problem("failed-refits", cause, "Add rows, or fix a parameter."))
    elif dropped:
        notes.append(f"{failure}, and were dropped.")
    shifts, values = fit.quantities.shifts(fit.solution.optimum.point, moves), fit.values
    summary = summarise_bootstrap(fit.names, values, shifts, fit.level)
    method = f"Pairs bootstrap; percentile intervals, {count} resamples, seed {seed}."
    return Bootstrap(
        **result_fields(fit, summary, method, problems, notes),
        seed=seed,
        replicates=values + shifts,
        n_resamples=count,
        scheme="pairs",
        interval_method="percentile",
    )
