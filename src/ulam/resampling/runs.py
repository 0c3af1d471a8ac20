"""Carries out a plan: the bootstrap of a statistic, its jackknife, or both side by side."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.journal import RunError
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import key_of
from ulam.engine.vector import LANES
from ulam.errors import InputError, listed
from ulam.functions.graph import Untraceable
from ulam.functions.interpreter import GraphMismatch
from ulam.resampling.automatic import Automatic
from ulam.resampling.by_loop import ByLoop
from ulam.resampling.checks import Findings, problem_with
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.plan import Path, Plan
from ulam.resampling.results import Bootstrap, Jackknife
from ulam.resampling.summaries import (
    FEWEST_FOR_A_PARTIAL_RESULT,
    Summary,
    runaways,
    summarise_bootstrap,
    summarise_jackknife,
    summarise_partial_jackknife,
    without_runaways,
)
from ulam.resampling.textbook import textbook_rule
from ulam.resampling.units import Groups
from ulam.results.comparison import Comparison
from ulam.statistics.intervals import Percentile

T = TypeVar("T")

# Where each leave-out is a call, more units than this are left out in random groups.
_MAX_JACKKNIFE_CALLS = 20_000
_GROUPS_OF_A_LARGE_JACKKNIFE = 2000
_GROUPS_IN_EACH_RESAMPLE = 50
_FEW_UNITS = 10


def checked(plan: Plan, run: Callable[[Plan], T]) -> T:
    """Run the plan; again with the real function, if its graph fails on the way."""
    try:
        return run(plan)
    except (Untraceable, GraphMismatch) as obstacle:
        return run(plan.untraced(obstacle))


class Replicates:
    """One bootstrap's resamples, from which any interval can be formed."""

    def __init__(self, plan: Plan, count: int, seed: int) -> None:
        self.plan, self.count, self.seed = plan, count, seed
        self.path = plan.path(plan.units)
        self.shifts = self.path.bootstrap(key_of(seed), count, plan.scheduler, self._partial)
        self.notes: list[str] = []
        self.findings = Findings(plan, self._leave_outs(min(max(count // 10, 200), 1000)))

    def _partial(self, shifts: Floats) -> Bootstrap | None:
        """Percentile intervals, since the others and the checks would call the statistic."""
        plan, values = self.plan, self.plan.statistic.values
        if len(shifts) < FEWEST_FOR_A_PARTIAL_RESULT:
            return None
        is_small = plan.units.count < _FEW_UNITS
        tamed, notes = without_runaways(plan.names, shifts) if is_small else (shifts, [])
        summary = summarise_bootstrap(
            plan.names,
            values,
            shifts,
            plan.level,
            lambda k, ordered: Percentile(values[k] + (ordered - values[k]) * plan.inflation),
            tamed * plan.inflation,
        )
        summary.notes += notes
        return self._bootstrap(shifts, summary, "percentile", [])

    def _leave_outs(self, most_calls: int) -> LeaveOuts | None:
        if isinstance(self.path, ByLoop) and len(self.plan.units.strata) > most_calls:
            return None  # Each stratum would need two calls.
        try:
            return self.plan.leave_outs(most_calls)
        except (Untraceable, GraphMismatch, RunError):
            raise
        except Exception as error:
            # It has just run on every resample, so it is the number of rows that it minds.
            self.notes.append(
                f"The statistic fails with a row left out ({error!r}), so fewer checks ran."
            )
            return None

    def result(self, interval: str) -> Bootstrap:
        plan, values, shifts = self.plan, self.plan.statistic.values, self.shifts
        automatic = Automatic(self.findings)
        rule = (
            automatic
            if interval == "auto"
            else textbook_rule(
                interval,
                values,
                shifts,
                acceleration=self._acceleration,
                standard_errors=self._errors,
            )
        )
        tamed, notes, wild = shifts, self.notes, []
        if plan.units.count < _FEW_UNITS:
            # Some resamples of a few rows are nearly all one row.
            tamed, more = without_runaways(plan.names, shifts)
            notes = [*notes, *more]
        else:
            # Tame data can still give a wild statistic, as a ratio over nearly zero is.
            wild = [plan.names[k] for k in runaways(shifts) if not self.findings.is_rough(k)]
        summary = summarise_bootstrap(
            plan.names, values, shifts, plan.level, rule, tamed * plan.inflation
        )
        summary.problems += self.findings.problems(for_jackknife=False)
        if all(problem.code != "heavy-tails" for problem in summary.problems):
            summary.problems += problem_with("heavy-tails", wild)
        summary.notes += notes
        formed = listed(automatic.chosen) or interval
        return self._bootstrap(shifts, summary, formed, self.findings.notes())

    def _bootstrap(
        self, shifts: Floats, summary: Summary, formed: str, notes: list[str]
    ) -> Bootstrap:
        plan = self.plan
        method = (
            f"Bootstrap of {plan.units.noun}; {formed} intervals, {len(shifts)} resamples, seed "
            f"{self.seed}."
        )
        return Bootstrap(
            **_fields(plan, notes, summary, method),
            seed=self.seed,
            replicates=plan.statistic.values + shifts,
            n_resamples=len(shifts),
            scheme="pairs" if plan.units.noun == "rows" else plan.units.noun,
            interval_method=formed,
        )

    def _left(self) -> LeaveOuts:
        if self.findings.left is None:
            cause = "This interval needs the jackknife, which is not to be had here."
            raise InputError(" ".join([cause, *self.notes, "Use interval='auto'."]))
        return self.findings.left

    def _acceleration(self) -> Floats:
        return np.nan_to_num(self._left().acceleration)

    def _errors(self) -> tuple[Floats, Floats]:
        """Jackknife errors of the data, and of each resample by leaving out groups of its draws."""
        plan, left = self.plan, self._left()
        if rough := [n for k, n in enumerate(plan.names) if self.findings.is_rough(k)]:
            raise InputError(
                f"{listed(rough)} moves in jumps, as a quantile does, so it has no jackknife error "
                "to studentize by. Use interval='auto'."
            )
        loop, groups = plan.loop(plan.units), plan.units.groups(_GROUPS_IN_EACH_RESAMPLE)
        job = functools.partial(_errors_of, self.path, loop, groups, key_of(self.seed))
        blocks = loop.blocks(self.count, LANES) if loop.is_slow else loop.blocks(self.count)
        errors = plan.scheduler.collect(job, blocks, label="Studentizing", threads_help=False)
        return left.errors, errors


def _errors_of(path: Path, loop: ByLoop, groups: Groups, key: int, resamples: range) -> Floats:
    shifts = path.leave_out(loop.drawn(key, resamples), groups, Scheduler(1, progress=False))
    return LeaveOuts(shifts, groups.strata).errors


def _partial_jackknife(plan: Plan, left: LeaveOuts) -> Jackknife | None:
    values, done = plan.statistic.values, len(left.shifts)
    if done < FEWEST_FOR_A_PARTIAL_RESULT:
        return None
    summary = summarise_partial_jackknife(plan.names, values, left, plan.level)
    method = (
        f"Jackknife of {plan.jackknife_units.noun}, from {done} of its leave-outs; Student's t, "
        f"{round(left.dof.min(), 1):g} dof."
    )
    return Jackknife(**_fields(plan, [], summary, method), pseudo_values=np.empty((0, len(values))))


def jackknife_result(plan: Plan, *, is_alone: bool = True) -> Jackknife:
    units, values = plan.jackknife_units, plan.statistic.values
    is_large = units.count > _MAX_JACKKNIFE_CALLS
    left = plan.leave_outs(
        _GROUPS_OF_A_LARGE_JACKKNIFE if is_large else units.count,
        functools.partial(_partial_jackknife, plan) if is_alone else None,
    )
    findings = Findings(plan, left)
    summary = summarise_jackknife(plan.names, values, left, plan.level)
    summary.problems += findings.problems(for_jackknife=True)
    pseudo_values, noun = left.pseudo_values(values), units.noun
    if len(pseudo_values) < units.count:
        noun = f"{len(pseudo_values)} random groups of {noun}"
    elif units.rows is not None:
        pseudo_values = pseudo_values[units.positions]
    method = f"Jackknife of {noun}; Student's t, {round(left.dof.min(), 1):g} dof."
    return Jackknife(
        **_fields(plan, findings.notes(), summary, method), pseudo_values=pseudo_values
    )


def comparison(plan: Plan, count: int, interval: str, seed: int) -> Comparison:
    replicates = Replicates(plan, count, seed)
    methods = {
        "jackknife": jackknife_result(plan, is_alone=False),
        "pairs": replicates.result("percentile"),
        "bootstrap": replicates.result(interval),
    }
    reason = "Its interval is the one that covers best for this kind of statistic."
    return Comparison.of(
        methods,
        "bootstrap",
        reason if interval == "auto" else "It was asked for.",
        seed=seed,
        notes=[],
    )


def _fields(plan: Plan, notes: list[str], summary: Summary, method: str) -> dict[str, Any]:
    return {
        "estimates": summary.estimates,
        "factor": summary.factor,
        "level": plan.level,
        "n": sum(plan.statistic.sizes),
        "heading": plan.heading(),
        "method": method,
        "problems": summary.problems,
        "notes": [*plan.notes, *notes, *summary.notes],
        "fingerprint": plan.fingerprint,
    }
