"""An integral with its error, and the reasons not to trust it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.codec import stored
from ulam.errors import InputError, listed
from ulam.integration.integrand import Integrand
from ulam.integration.reading import Reading
from ulam.integration.strategy import DISAGREEMENT, FEWEST_EFFECTIVE_POINTS, HEAVY_TAIL, Goal
from ulam.results.estimate import Estimate, Interval
from ulam.results.level import check_level
from ulam.results.result import Figures, Problem, Result
from ulam.statistics.binomial import Binomial
from ulam.statistics.intervals import Student, student_multiple

_LONGEST_FORMULA = 60


@stored("integral-history")
class History(NamedTuple):
    """The estimate after each doubling of the final run, with a column for each component."""

    n: Floats
    values: Floats
    errors: Floats


@stored("darts")
class Darts(NamedTuple):
    names: Sequence[str]
    points: Floats
    inside: Flags


@stored("integral")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Integral(Result):
    """An integral or a volume. `n` counts every evaluation, pilot runs included.

    Attributes
    ----------
    sampling
        The method that gave the answer: plain, darts, sobol, vegas or vegas-sobol.
    hits
        For darts, how many fell inside.
    history
        The estimate against the number of points.
    rate
        The power of that number by which the error was falling.
    """

    sampling: str
    hits: int | None
    history: History
    rate: float
    darts: Darts | None = field(default=None, repr=False)

    def points_needed(
        self, *, rtol: float = 0.0, atol: float = 0.0, level: float | None = None
    ) -> int:
        """How many points in all would bring the error within a tolerance; `n` are spent already.

        With `level`, it is the half-width of that interval that must be within it.
        """
        wanted = np.maximum(rtol * np.abs(self.values), atol)
        if not (wanted > 0).all():
            raise InputError("Give a positive rtol or atol; for a value of zero, atol.")
        multiple = 1.0 if level is None else student_multiple(check_level(level), math.inf)
        final = self.history.n[-1]
        with np.errstate(over="ignore"):
            needed = final * (multiple * self.errors / wanted).max() ** (1 / self.rate)
        if not math.isfinite(needed):
            raise InputError("No number of points would reach that tolerance.")
        return math.ceil(self.n - final + needed)

    def to_dict(self) -> dict[str, Any]:
        return (
            super().to_dict()
            | {"sampling": self.sampling}
            | ({} if self.hits is None else {"hits": self.hits})
        )

    def figures(self) -> Figures:
        """The estimate and its error against the number of points; and the darts, if any."""
        from ulam.integration.plots import draw_integral

        return {"Convergence": lambda: draw_integral(self)}


def heading_of(given: Any, integrand: Integrand) -> str:
    """With the formula, or the function's name if it has one."""
    text = " ".join(given.split()) if isinstance(given, str) else getattr(given, "__name__", "")
    text = f"{text[:_LONGEST_FORMULA]}{'…' * (len(text) > _LONGEST_FORMULA)}"
    kind, link = ("Volume", "where") if integrand.is_condition else ("Integral", "of")
    subject = kind if text in ("", "<lambda>") else f"{kind} {link} {text},"
    names = integrand.users.names
    return f"{subject} over {listed(names) if len(names) < 9 else f'{len(names)} variables'}."


def summarise(
    reading: Reading,
    goal: Goal,
    names: Sequence[str],
    *,
    heading: str,
    is_darts: bool,
    level: float,
    seed: int,
) -> Integral:
    run, integrand = reading.run, reading.run.job.integrand
    history = History(reading.counts, reading.values, reading.errors)
    values, errors, hits = reading.value.copy(), reading.error.copy(), int(reading.hits.max())
    rules: list[Interval] = [
        Student(v, e, reading.dof) for v, e in zip(values, errors, strict=True)
    ]
    scale = math.inf if (volume := integrand.domain.volume) is None else abs(volume)
    # With no hits, this is the bound for an integrand of height 1.
    for k in np.flatnonzero(is_darts | (reading.hits == 0)):
        share = reading.hits[k] / reading.n
        values[k] = scale * share if share else 0.0
        errors[k] = scale * (math.sqrt(share * (1 - share) / reading.n) or 1 / reading.n)
        rules[k] = Binomial(int(reading.hits[k]), reading.n, scale)
    sampling = (
        "darts"
        if is_darts
        else "-".join(["vegas"] * run.is_mapped + ["sobol"] * run.is_sobol) or "plain"
    )
    rows = zip(names, values.tolist(), errors.tolist(), rules, strict=True)
    return Integral(
        estimates=[Estimate(n, v, e, rule, level, mc_error=e) for n, v, e, rule in rows],
        factor=_factor(reading, errors),
        level=level,
        n=run.job.spent,
        heading=[heading],
        method=_describe(sampling, reading, seed),
        seed=seed,
        problems=_problems(reading, goal, names, errors, is_darts=is_darts),
        notes=integrand.notes,
        sampling=sampling,
        hits=hits if is_darts else None,
        history=history,
        rate=reading.rate,
        darts=_darts(reading) if is_darts else None,
    )


def _factor(reading: Reading, errors: Floats) -> Floats:
    """A component with no hits is correlated with no other."""
    is_hit = reading.hits > 0
    if is_hit.sum() < 2:
        return np.diag(errors)
    alone = np.arange(len(errors))[:, None] == np.flatnonzero(~is_hit)
    return np.hstack([is_hit[:, None] * reading.factor(), np.where(alone, errors[:, None], 0.0)])


def _describe(sampling: str, reading: Reading, seed: int) -> str:
    how = {
        "plain": "Plain Monte Carlo",
        "darts": f"Darts, with {int(reading.hits[0]):,} hits",
        "sobol": f"Sobol points in {reading.dof + 1:.0f} replicates",
        "vegas": "Random points under two VEGAS maps",
        "vegas-sobol": f"Sobol points in {reading.dof + 1:.0f} replicates, under two VEGAS maps",
    }
    return f"{how[sampling]}; {reading.run.job.spent:,} evaluations, seed {seed}."


def _problems(
    reading: Reading, goal: Goal, names: Sequence[str], errors: Floats, *, is_darts: bool
) -> list[Problem]:
    if reading.run.job.integrand.domain.volume == 0:
        return []
    problems = []
    if missed := [name for name, hits in zip(names, reading.hits, strict=True) if not hits]:
        which = f" for {listed(missed[:10])}" * (len(names) > 1)
        cause = f"All {reading.n:,} points gave zero{which}, which gives only an upper bound."
        remedy = "Narrow the limits, or shift and scale the variables to where it lies."
        problems.append(Problem("no-hits", cause, remedy))
    if not reading.hits.any():
        return problems
    effective = reading.effective_points[reading.hits > 0].min()
    if not is_darts and (reading.tail.max() > HEAVY_TAIL or reading.outruns_floats):
        cause = (
            "A few points carry the sum, so the error is too small, and the integral may diverge."
        )
        remedy = (
            "Remove a singularity by a change of variable, such as x = t^2; for a peak, use more "
            "points."
        )
        problems.append(Problem("heavy-tails", cause, remedy))
    elif not is_darts and effective < min(FEWEST_EFFECTIVE_POINTS, reading.n / 20) / 3:
        cause = (
            f"About {effective:.0f} of {reading.n:,} points carry the sum, too few to show its "
            "error."
        )
        problems.append(Problem("few-points", cause, "Use more points, or method='auto'."))
    if reading.run.is_mapped and reading.disagreement > DISAGREEMENT:
        cause = (
            "Two independent adaptations give different answers, so each may have missed a peak."
        )
        problems.append(
            Problem("adaptations-disagree", cause, "Split the region between the peaks.")
        )
    if (
        goal.rtol is not None
        and not (goal.is_default and goal.shortfall(reading) <= 1)
        and (errors > goal.tolerance(reading) * (1 + 1e-9))[reading.hits > 0].any()
    ):
        is_zero = (np.abs(reading.value) < 3 * errors).any()
        remedy = "A value near zero needs atol." if is_zero else "Loosen it, or allow more with n."
        problems.append(
            Problem(
                "tolerance-not-met",
                f"The error is above the tolerance after {reading.run.job.spent:,} points.",
                remedy,
            )
        )
    return problems


def _darts(reading: Reading) -> Darts | None:
    """Some of the darts thrown, where there is a plane to show them in."""
    domain, (units, values) = reading.run.job.integrand.domain, reading.run.tallies[0].specimens
    is_plane = len(domain.names) in (2, 3)
    return Darts(domain.names, domain.place(units.T)[0].T, values[:, 0] != 0) if is_plane else None
