"""The posterior of a fit, by MCMC in coordinates that the fit has already whitened."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms, product, triangular_factor
from ulam.errors import InputError, listed, require_count
from ulam.fitting.fitted import Fitted
from ulam.fitting.of_fit import OfFit
from ulam.fitting.prediction import Spread
from ulam.fitting.priors import Prior, read_priors
from ulam.functions.function import Function
from ulam.mcmc.result import Samples, convergence_problems, fields_of
from ulam.mcmc.sampling import MAX_KEPT_VALUES, Request, run_chains
from ulam.mcmc.target import Target
from ulam.results.result import Problem
from ulam.statistics.convergence import diagnose_each

if TYPE_CHECKING:
    from ulam.fitting.result import Fit

# In errors. A bound further off is a wall, since mapping so wide a range would cost digits.
_NEAR = 50.0
# In errors: how far a prior may move its parameter without remark.
_CONFLICT = 4.0


@stored("fit-posterior")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(OfFit, Samples):
    """Each value is a posterior mean: the fit's quantities, then the noise if it was unknown."""

    def spread(self) -> Spread:
        draws, scatter = self.draws.reshape(-1, len(self)), None
        if not self.fitted.experiment.noise.is_known:
            # With flat priors this is the fit's own scatter.
            scatter = math.sqrt(len(draws)) / float(norms(1 / draws[:, -1]))
        return Spread(self, math.inf, draws, is_posterior=True, scatter=scatter)


def posterior_of(fit: Fit, priors: Any, ess: float, seed: int) -> Posterior:
    fitted, parameters = fit.fitted, fit.fitted.experiment.parameters
    if fitted.is_exact:
        raise InputError("There is no posterior, as the model fits exactly. Give sigma.")
    fitted.solution.require_repeatable()
    noise = [] if fitted.experiment.noise.is_known else [_unused("sigma", fit.names)]
    names = [*parameters.free, *noise]
    density = _Density.of(fitted, names, read_priors(priors, names))
    target = Target.of(
        density,
        density.start,
        density.near_bounds.T.tolist(),
        density.names,
        (),
        vectorized=False,
        compile=fitted.solution.problem.function.program is not None,
    )
    request = Request(
        require_count("ess", ess, 1, MAX_KEPT_VALUES // target.size),
        draws=None,
        chains=None,
        method="auto",
        temper=False,
        observers={},
        level=fit.level,
        # A width's other sign, or a phase's next turn, is the same fit again.
        is_local=True,
        restate=functools.partial(_restated, fit, density),
    )
    return cast(Posterior, run_chains(target, request, seed, fit.scheduler))


def _restated(fit: Fit, density: _Density, run: Samples) -> Posterior:
    fitted, parameters = fit.fitted, fit.fitted.experiment.parameters
    priors, noise = density.priors, density.names[len(parameters.free) :]
    moves = product(run.draws.reshape(-1, len(density.names)), density.axes.T)
    size = len(fitted.point)
    values = fit.values + fitted.quantities.shifts(fitted.point, moves[:, :size])
    values = np.hstack([values, density.centre[size:] + moves[:, size:]])
    names, series = [*fit.names, *noise], values.T.reshape(-1, *run.draws.shape[:2])
    if undefined := [n for n, s in zip(names, series, strict=True) if not np.isfinite(s).all()]:
        raise InputError(
            f"{listed(undefined)} is not finite in part of the posterior. Give bounds or priors "
            "within which it is."
        )
    diagnoses = diagnose_each(series, fit.scheduler.workers)
    remedy = "Give bounds, or priors (priors=, --prior), to what the data leave open."
    # The sampler's own test of the tails looks far beyond this mode. Student's are known.
    heavy = dict.fromkeys(names if noise and not priors and fit.dof <= 2 else [], True)
    problems = [
        Problem(p.code, p.cause, remedy)
        for p in run.problems
        if p.code in ("improper", "divergences")
    ] or convergence_problems(names, series, diagnoses, 0, remedy, heavy)
    notes = [*run.notes, *_conflicts(fit, priors, dict(zip(names, series, strict=True)))]
    fields = fields_of(names, series, diagnoses, fit.level) | fit.passed_on(problems, notes)
    fields["estimates"] = [
        fit[e.name] if e.name in parameters.fixed else e for e in fields["estimates"]
    ]
    return Posterior(
        **fields,
        method=f"Posterior with {_described(priors, parameters.free, noise)}. {run.method}",
        seed=run.seed,
        fitted=fitted,
        draws=series.transpose(1, 2, 0),
        observed={},
        **{n: getattr(run, n) for n in ("acceptance", "divergences", "sampler", "evaluations")},
    )


def _conflicts(fit: Fit, priors: Sequence[Prior], draws: Mapping[str, Floats]) -> list[str]:
    names = [name for prior in priors for name in prior.names if name in fit.names]
    return [
        f"The prior of {name} disagrees with the data, which alone give {fit[name]}."
        for name in names
        if abs(np.median(draws[name]) - fit[name].value) > _CONFLICT * fit[name].error
    ]


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"noise_{name}", taken) if name in taken else name


def _described(priors: Sequence[Prior], free: Sequence[str], noise: Sequence[str]) -> str:
    given = {name for prior in priors for name in prior.names}
    flat = ["flat priors" + " on the rest" * bool(given)] if set(free) - given else []
    return listed([*priors, *flat, *(f"1/{n} for the noise" for n in noise if n not in given)])


@dataclass(frozen=True, eq=False)
class _Density:
    """Of coordinates z, where the parameters and any unknown noise are centre + axes·z."""

    names: Sequence[str]
    centre: Floats
    axes: Floats
    bounds: Floats
    near_bounds: Floats
    """In z, for the sampler to map away."""
    priors: Sequence[Prior]
    misfit: _Misfit

    @classmethod
    def of(cls, fitted: Fitted, names: Sequence[str], priors: Sequence[Prior]) -> _Density:
        parameters, size = fitted.experiment.parameters, len(fitted.point)
        centre, root = fitted.point, fitted.basis * fitted.noise_size
        bounds = np.array([parameters.low, parameters.high])
        if len(names) > size:
            centre, root = np.append(centre, fitted.noise_size), np.pad(root, (0, 1))
            root[-1, -1] = fitted.noise_size / math.sqrt(2 * fitted.dof)
            bounds = np.column_stack([bounds, [0, math.inf]])
        for prior in priors:
            k, (low, high) = names.index(prior.names[0]), prior.support
            bounds[:, k] = max(bounds[0, k], low), min(bounds[1, k], high)
            if not bounds[0, k] < bounds[1, k]:
                raise InputError(f"The prior {prior} lies outside that parameter's bounds.")
        errors = norms(root)
        reach = (bounds - centre) / errors
        is_near = reach * [[-1], [1]] < _NEAR
        near_bounds = np.where(is_near, reach, [[-math.inf], [math.inf]])
        axes = _axes(root, errors, is_near.any(axis=0))
        return cls(names, centre, axes, bounds, near_bounds, priors, _Misfit.of(fitted))

    @property
    def start(self) -> Floats:
        """At the best fit, or as near to it as is well inside the bounds."""
        low, high = self.near_bounds
        widths = np.diff(self.bounds, axis=0)[0] / norms(self.axes)
        margin = np.minimum(0.3, widths / 2)
        return np.clip(0.0, low + margin, high - margin)

    def __call__(self, z: Any) -> Any:
        moves = self.axes @ z
        point, size = self.centre + moves, self.misfit.size
        total = -0.5 * self.misfit(moves[:size], point)
        if len(self.names) > size:
            ratio = point[size] / self.centre[size]
            has_prior = any(self.names[size] in prior.names for prior in self.priors)
            total = (total - 0.5 * self.misfit.least) / ratio**2 + 0.5 * self.misfit.least
            total = total - (self.misfit.rows + (not has_prior)) * np.log(ratio)
        total = total + sum(prior.log_density(point, self.names) for prior in self.priors)
        is_walled = np.isfinite(self.bounds) & np.isinf(self.near_bounds)
        if is_walled.any():
            outside = np.sum((point < self.bounds[0]) | (point > self.bounds[1]))
            total = np.where(outside > 0, -math.inf, total)
        return total


def _axes(root: Floats, errors: Floats, is_bounded: Any) -> Floats:
    """A bounded parameter keeps an axis to itself. The others are whitened, given those."""
    order, count = np.argsort(~is_bounded, kind="stable"), int(is_bounded.sum())
    lower = triangular_factor((root / errors[:, None])[order].T).T
    lower[:, :count] = np.linalg.lstsq(lower[:count, :count].T, lower[:, :count].T)[0].T
    lower[:count, :count] = np.eye(count)
    axes = np.empty_like(lower)
    axes[np.ix_(order, order)] = lower
    return axes * errors[:, None]


@dataclass(frozen=True, eq=False)
class _Misfit:
    """χ² less its least value, in units of the noise."""

    size: int
    rows: int
    least: float
    function: Function | None
    """None for a linear model, whose χ² needs no pass over the rows."""
    y: Floats
    weights: Floats
    """For a linear model, these two are the residuals and the slopes in the fit's own basis."""

    @classmethod
    def of(cls, fitted: Fitted) -> _Misfit:
        problem, optimum, unit = fitted.solution.problem, fitted.solution.optimum, fitted.noise_size
        least = float(norms(optimum.residuals / unit)) ** 2
        whole = cls(
            len(optimum.point),
            len(problem.y),
            least,
            problem.function,
            problem.y,
            problem.weights / unit,
        )
        if not optimum.is_linear:
            return whole
        pulls = product(optimum.directions, optimum.residuals / unit)
        slopes = np.linalg.inv(optimum.basis) / unit
        return dataclasses.replace(whole, function=None, y=pulls, weights=slopes)

    def __call__(self, moves: Any, point: Any) -> Any:
        if self.function is None:
            steps = self.weights @ moves
            return np.sum(steps * (steps - 2 * self.y))
        values = self.function.within([point[k] for k in range(self.size)])
        return np.sum(np.square((self.y - values) * self.weights)) - self.least
