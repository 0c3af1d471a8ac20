"""A fit with its covariance errors, and the way to every other kind of error."""

from __future__ import annotations

import dataclasses
from collections import ChainMap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.files import FilePath
from ulam.engine.scheduler import ExecutorLike, Scheduler
from ulam.engine.seeds import Rng
from ulam.fitting.checks import CHI2_TRUST, fit_notes, fit_problems
from ulam.fitting.correlated import Correlated
from ulam.fitting.fitted import Fitted
from ulam.fitting.of_fit import FIT_TITLE, OfFit
from ulam.functions.identity import identity_of
from ulam.resampling.summaries import resample_count
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.level import check_level
from ulam.results.result import Figures, Problem
from ulam.results.resumable import R, resumable
from ulam.statistics.intervals import Clipped, Student

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping, Sequence

    from ulam.fitting.bootstrap_result import FitBootstrap
    from ulam.fitting.compare import FitComparison
    from ulam.fitting.coverage import Coverage
    from ulam.fitting.posterior import Posterior
    from ulam.fitting.profile import Profile
    from ulam.resampling.results import Jackknife

POSTERIOR_ESS = 4000


@stored("fit", omit=["scheduler"])
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(OfFit):
    """The best fit, with covariance errors: the parameters in order, then derived quantities.

    Attributes
    ----------
    chi2, dof
        The sum of squared residuals, each over its `sigma` if there is one, and its degrees of
        freedom. For counts it is the deviance.
    p_value
        The chance of this much scatter. None if the noise is unknown, or there are no degrees of
        freedom or too few counts to tell.
    residuals
        The response less the model, on the left side's scale, for each row used.
    """

    chi2: float
    dof: int
    p_value: float | None
    scheduler: Scheduler = field(default_factory=Scheduler)

    @classmethod
    def of(cls, fitted: Fitted, level: float, seed: int | None, scheduler: Scheduler) -> Fit:
        experiment, quantities, solution = fitted.experiment, fitted.quantities, fitted.solution
        noise, parameters = experiment.noise, experiment.parameters
        p_value = noise.p_value(fitted) if noise.is_known and solution.dof else None
        if noise.is_known:
            chance = "" if p_value is None else f", p = {p_value:.2g}"
            quality = f"{noise.statistic} = {solution.chi2:.4g}, {solution.dof} dof{chance}"
            method = f"Covariance errors from {noise.source}; {quality}."
        else:
            method = f"Covariance errors from the scatter; Student's t, {solution.dof} dof."
        columns = quantities.values(fitted.point).tolist(), fitted.errors.tolist()
        estimates = []
        for name, value, error in zip(quantities.names, *columns, strict=True):
            interval = Clipped(Student(value, error, fitted.noise_dof), *parameters.bounds_of(name))
            remark = parameters.remark_on(name, value)
            estimates.append(Estimate(name, value, error, interval, level, remark=remark))
        return cls(
            estimates=estimates,
            factor=fitted.factor,
            level=level,
            n=len(experiment.y),
            heading=experiment.heading,
            method=method,
            seed=seed,
            problems=fit_problems(fitted, p_value),
            notes=fit_notes(fitted, p_value),
            fingerprint=experiment.fingerprint,
            fitted=fitted,
            chi2=solution.chi2,
            dof=solution.dof,
            p_value=p_value,
            scheduler=scheduler,
        )

    @property
    def residuals(self) -> Floats:
        return self.fitted.residuals

    @property
    def trusts_sigma(self) -> bool:
        """Whether the noise was given, and the scatter gives no reason to doubt it."""
        is_known = self.fitted.experiment.noise.is_known
        return is_known and (self.p_value is None or self.p_value > CHI2_TRUST)

    @property
    def is_drifting(self) -> bool:
        """Whether neighbouring residuals are correlated, in a way that a bootstrap can imitate."""
        is_found = any(problem.code == "serial-dependence" for problem in self.problems)
        return is_found and "serial" not in self.fitted.experiment.noise.refusals

    @property
    def names_on_bounds(self) -> list[str]:
        parameters = self.fitted.experiment.parameters
        return [e.name for e in self if e.value in parameters.bounds_of(e.name)]

    @property
    def is_pinned(self) -> bool:
        """Whether a bound, or the least count of zero, holds the fit back."""
        return bool(self.names_on_bounds) or self.fitted.touches_zero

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
        executor: ExecutorLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> FitBootstrap:
        """Refit resampled data.

        Parameters
        ----------
        n_resamples
            By default 9999, falling to 999 on large tables.
        scheme
            ``"pairs"`` draws rows; ``"residual"`` draws residuals; ``"wild"`` gives each row normal
            noise the size of its own residual; ``"parametric"`` gives it the noise that was
            stated, or that of the overall scatter; ``"serial"`` gives it noise as correlated as
            the residuals. ``"auto"`` is serial if they are, parametric if `trusts_sigma`, and
            otherwise wild, or pairs for counts.
        interval
            ``"auto"`` stretches the percentiles to allow for the few rows behind the spread. The
            classical ones are ``"percentile"``, ``"basic"``, ``"bca"`` and ``"studentized"``.
        level, rng, workers, progress
            By default the fit's own.
        executor
            Runs the blocks of resamples in place of threads, with the same result.
        checkpoint
            A file in which to keep the progress. Repeating the call goes on from it.
        """
        from ulam.fitting.bootstrap import bootstrap_fit

        fit = self._with_options(level, workers, progress, executor)
        options = {"n_resamples": n_resamples, "scheme": scheme, "interval": interval}
        return fit._run(bootstrap_fit, options, rng, checkpoint)

    def jackknife(
        self,
        *,
        level: float | None = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: ExecutorLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Jackknife:
        """Refit without each row in turn, in time linear in the rows."""
        from ulam.fitting.jackknife import jackknife_fit

        fit = self._with_options(level, workers, progress, executor)
        return fit._run(jackknife_fit, {}, 0, checkpoint)

    def profile(
        self,
        *,
        level: float | None = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: ExecutorLike | None = None,
    ) -> Profile:
        """Δχ² intervals: the range of each quantity in which χ², refitted, rises by less than 1.

        That is at 68.27%. If the noise is unknown, the rise is in units of the scatter, and as
        large as Student's t requires.
        """
        from ulam.fitting.profile import profile_fit

        return profile_fit(self._with_options(level, workers, progress, executor)).warned()

    def posterior(
        self,
        priors: Mapping[Any, Any] | None = None,
        *,
        ess: float = POSTERIOR_ESS,
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: ExecutorLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Posterior:
        """Sample the posterior around the best fit. Unknown noise is a parameter, ``"sigma"``.

        Parameters
        ----------
        priors
            By name, a distribution or text such as ``"2 +- 0.5"``; for a tuple of names, a
            `MultivariateNormal`. The rest are flat within their bounds, and 1/sigma for the noise.
        ess
            The effective draws to reach.
        """
        from ulam.fitting.posterior import posterior_of

        fit = self._with_options(level, workers, progress, executor)
        return fit._run(posterior_of, {"priors": priors, "ess": ess}, rng, checkpoint)

    def compare(
        self,
        methods: Sequence[str] | str | None = None,
        *,
        n_resamples: int | None = None,
        priors: Mapping[Any, Any] | None = None,
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: ExecutorLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> FitComparison:
        """Set several kinds of error side by side, and recommend one.

        Parameters
        ----------
        methods
            ``"all"``, or any of ``"covariance"``, ``"profile"``, ``"jackknife"``, ``"pairs"`` (with
            percentile intervals), ``"bootstrap"`` (the default scheme and interval) and
            ``"posterior"``. By default the profile runs only where it could be the best, and the
            posterior only with `priors`.
        """
        from ulam.fitting.compare import compare_errors

        fit = self._with_options(level, workers, progress, executor)
        options: dict[str, Any] = {"methods": methods, "n_resamples": n_resamples, "priors": priors}
        return fit._run(compare_errors, options, rng, checkpoint)

    def check_coverage(
        self,
        n_trials: int | None = None,
        *,
        methods: Sequence[str] | str | None = None,
        sigma: ArrayLike | None = None,
        n_resamples: int | None = None,
        priors: Mapping[Any, Any] | None = None,
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
        executor: ExecutorLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Coverage:
        """Repeat the experiment from the fitted model, and count how often each method is right.

        Parameters
        ----------
        n_trials
            By default 1000, falling to 200 on large tables.
        methods, priors
            As for `compare`.
        sigma
            The true noise to simulate: one size, or one for each row. By default it is the noise
            that was stated, or else like the residuals in size, trend and correlation.
        n_resamples
            In each trial's bootstraps; 499 by default.
        """
        from ulam.fitting.coverage import coverage_of

        fit = self._with_options(level, workers, progress, executor)
        options: dict[str, Any] = {"methods": methods, "n_resamples": n_resamples, "priors": priors}
        options |= {"n_trials": n_trials, "sigma": sigma}
        return fit._run(coverage_of, options, rng, checkpoint)

    def figures(self) -> Figures:
        return {FIT_TITLE: self.plot_fit}

    def resample_count(self, requested: int | None) -> int:
        # A covariance matrix makes each row of a nonlinear refit cost a pass over them all.
        is_dear = isinstance(self.fitted.experiment.noise, Correlated)
        is_dear &= not self.fitted.solution.optimum.is_linear
        return resample_count(requested, self.n * (1 + is_dear * self.n // 4), len(self))

    def passed_on(
        self, problems: Sequence[Problem], notes: Sequence[str] = (), overcome: Collection[str] = ()
    ) -> dict[str, Any]:
        """The fields that another kind of error takes from the fit, with its own added."""
        return {
            "level": self.level,
            "n": self.n,
            "heading": self.heading,
            "problems": [*(p for p in self.problems if p.code not in overcome), *problems],
            "notes": list(dict.fromkeys([*self.notes, *notes])),
            "fingerprint": self.fingerprint,
        }

    def to_dict(self) -> dict[str, Any]:
        quality = {"chi2": finite_or_none(self.chi2), "dof": self.dof, "p_value": self.p_value}
        return super().to_dict() | quality

    def _run(
        self,
        method: Callable[..., R],
        options: dict[str, Any],
        rng: Rng,
        checkpoint: FilePath | None,
    ) -> R:
        def run(seed: int, scheduler: Scheduler) -> R:
            return method(dataclasses.replace(self, scheduler=scheduler), seed=seed, **options)

        def identity() -> dict[str, Any]:
            fitted, parameters = self.fitted, self.fitted.experiment.parameters
            functions = [fitted.curve, *fitted.quantities.derived.values()]
            return {
                "the tool": method.__name__,
                "the data": self.data_hash,
                "the noise": type(fitted.experiment.noise).__name__,
                **ChainMap(*(identity_of(function, fitted.point[None]) for function in functions)),
                "the best fit": (self.names, self.values, self.errors),
                "the bounds": (parameters.low, parameters.high),
                "level": self.level,
                **options,
            }

        chosen = self.seed if rng is None else rng
        return resumable(run, self.scheduler, checkpoint, chosen, identity).warned()

    def _with_options(
        self,
        level: float | None,
        workers: int | None,
        progress: bool | None,
        executor: ExecutorLike | None,
    ) -> Fit:
        level = self.level if level is None else check_level(level)
        scheduler = Scheduler(
            self.scheduler.workers if workers is None else workers,
            self.scheduler.progress if progress is None else progress,
            executor,
        )
        estimates = [dataclasses.replace(estimate, level=level) for estimate in self.estimates]
        return dataclasses.replace(self, estimates=estimates, level=level, scheduler=scheduler)
