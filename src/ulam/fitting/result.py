"""A fit with its covariance errors, and the way to every other kind of error."""

from __future__ import annotations

import dataclasses
import math
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed
from ulam.fitting.checks import (
    CHI2_TRUST,
    chi2_p_value,
    error_bar_problems,
    fit_notes,
    optimum_problems,
)
from ulam.fitting.quantities import Quantities
from ulam.fitting.solution import Solution
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.level import check_level
from ulam.results.result import Result
from ulam.statistics.intervals import Clipped, Student

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ulam.resampling.results import Bootstrap, Jackknife
    from ulam.results.comparison import Comparison


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """The best fit, with covariance errors: the parameters in order, then derived quantities.

    Attributes
    ----------
    chi2, dof
        The sum of squared residuals, each over its `sigma` if there is one, and its degrees of
        freedom.
    p_value
        The chance of a χ² this large. None without `sigma` or without degrees of freedom.
    residuals
        The response less the model, on the left side's scale, for each row used.
    """

    chi2: float
    dof: int
    p_value: float | None
    residuals: Floats
    solution: Solution = field(repr=False)
    quantities: Quantities = field(repr=False)
    scheduler: Scheduler = field(repr=False)

    @classmethod
    def of(
        cls,
        solution: Solution,
        quantities: Quantities,
        level: float,
        seed: int | None,
        scheduler: Scheduler,
    ) -> Fit:
        model, optimum, p_value = solution.model, solution.optimum, chi2_p_value(solution)
        if model.observations.sigma is None:
            scale, dof = solution.scatter, float(solution.dof)
            method = f"Covariance errors from the scatter; Student's t, {solution.dof} dof."
        else:
            scale, dof = 1.0, math.inf
            chance = "" if p_value is None else f", p = {p_value:.2g}"
            quality = f"χ² = {solution.chi2:.4g}, {solution.dof} dof{chance}"
            method = f"Covariance errors from the error bars; {quality}."
        values = quantities.values(optimum.point)
        factor = product(quantities.gradients(optimum.point[None])[0], optimum.basis * scale)
        columns = values.tolist(), norms(factor).tolist()
        estimates = []
        for name, value, error in zip(quantities.names, *columns, strict=True):
            interval = Clipped(Student(value, error, dof), *model.parameters.bounds_of(name))
            remark = model.parameters.remark_on(name, value)
            estimates.append(Estimate(name, value, error, interval, level, remark=remark))
        return cls(
            estimates=estimates,
            factor=factor,
            level=level,
            n=len(optimum.residuals),
            heading=model.heading,
            method=method,
            seed=seed,
            problems=[*optimum_problems(solution), *error_bar_problems(solution, p_value)],
            notes=fit_notes(solution, p_value),
            chi2=solution.chi2,
            dof=solution.dof,
            p_value=p_value,
            residuals=optimum.residuals / solution.problem.weights,
            solution=solution,
            quantities=quantities,
            scheduler=scheduler,
        )

    @property
    def trusts_sigma(self) -> bool:
        """Whether there are error bars, and the scatter gives no reason to doubt them."""
        has_sigma = self.solution.model.observations.sigma is not None
        return has_sigma and (self.p_value is None or self.p_value > CHI2_TRUST)

    def bootstrap(
        self,
        n_resamples: int | None = None,
        *,
        scheme: str = "auto",
        interval: str = "auto",
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> Bootstrap:
        """Refit resampled data.

        Parameters
        ----------
        n_resamples
            By default 9999, falling to 999 on large tables.
        scheme
            ``"pairs"`` draws rows; ``"residual"`` draws residuals; ``"wild"`` gives each row normal
            noise the size of its own residual; ``"parametric"`` gives it noise of size `sigma`, or
            of the overall scatter. ``"auto"`` is parametric if `trusts_sigma`, and otherwise wild.
        interval
            ``"auto"`` stretches the percentiles to allow for the few rows behind the spread. The
            classical ones are ``"percentile"``, ``"basic"``, ``"bca"`` and ``"studentized"``.
        level, rng, workers, progress
            By default the fit's own.
        executor
            Runs the blocks of resamples in place of threads, with the same result.
        """
        from ulam.fitting.bootstrap import bootstrap_fit

        fit = self._with_options(level, workers, progress, executor)
        return bootstrap_fit(fit, n_resamples, scheme, interval, self._seed(rng)).warned()

    def jackknife(
        self,
        *,
        level: float | None = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> Jackknife:
        """Refit without each row in turn, in time linear in the rows."""
        from ulam.fitting.jackknife import jackknife_fit

        return jackknife_fit(self._with_options(level, workers, progress, executor)).warned()

    def compare(
        self,
        methods: Sequence[str] | str | None = None,
        *,
        n_resamples: int | None = None,
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> Comparison:
        """Set several kinds of error side by side, and recommend one.

        Parameters
        ----------
        methods
            Any of ``"covariance"``, ``"jackknife"``, ``"pairs"`` (with percentile intervals) and
            ``"bootstrap"`` (the default scheme and interval). By default all.
        """
        from ulam.fitting.compare import compare_errors

        fit = self._with_options(level, workers, progress, executor)
        return compare_errors(fit, methods, n_resamples, self._seed(rng)).warned()

    def to_dict(self) -> dict[str, Any]:
        quality = {"chi2": finite_or_none(self.chi2), "dof": self.dof, "p_value": self.p_value}
        return super().to_dict() | quality

    def _seed(self, rng: Rng) -> int:
        return choose_seed(self.seed if rng is None else rng)

    def _with_options(
        self,
        level: float | None,
        workers: int | None,
        progress: bool | None,
        executor: Executor | None,
    ) -> Fit:
        level = self.level if level is None else check_level(level)
        scheduler = Scheduler(
            self.scheduler.workers if workers is None else workers,
            self.scheduler.progress if progress is None else progress,
            executor,
        )
        estimates = [dataclasses.replace(estimate, level=level) for estimate in self.estimates]
        return dataclasses.replace(self, estimates=estimates, level=level, scheduler=scheduler)
