"""Every kind of error on one fit, and which of them to believe."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.engine.codec import stored
from ulam.engine.journal import RunError
from ulam.errors import InputError, listed, require_choice
from ulam.fitting.checks import CHI2_ALARM
from ulam.fitting.counts import Counts
from ulam.fitting.jackknife import jackknife_fit
from ulam.fitting.of_fit import FIT_TITLE, OfFit
from ulam.fitting.prediction import Spread
from ulam.fitting.profile import profile_fit
from ulam.fitting.result import POSTERIOR_ESS, Fit
from ulam.results.comparison import Comparison
from ulam.results.result import Figures, Result


class Settings(NamedTuple):
    n_resamples: int | None
    seed: int
    priors: Any = None
    is_trial: bool = False
    """If so, only the interval at the fit's own level will be read."""


def _bootstrap(scheme: str, interval: str) -> Callable[[Fit, Settings], Result]:
    def run(fit: Fit, settings: Settings) -> Result:
        from ulam.fitting.bootstrap import bootstrap_fit  # Only now is Numba needed.

        return bootstrap_fit(fit, settings.n_resamples, scheme, interval, settings.seed)

    return run


def _posterior(fit: Fit, settings: Settings) -> Result:
    from ulam.fitting.posterior import posterior_of

    ess = POSTERIOR_ESS / 10 if settings.is_trial else POSTERIOR_ESS
    return posterior_of(fit, settings.priors, ess, settings.seed)


METHODS: dict[str, Callable[[Fit, Settings], Result]] = {
    "covariance": lambda fit, settings: fit,
    "profile": lambda fit, settings: profile_fit(fit, only_at_level=settings.is_trial),
    "jackknife": lambda fit, settings: jackknife_fit(fit),
    "pairs": _bootstrap("pairs", "percentile"),
    "bootstrap": _bootstrap("auto", "auto"),
    "posterior": _posterior,
}

_MERITS = {
    "bootstrap": "Its intervals keep their coverage with few rows and with unequal noise.",
    "jackknife": "It allows for unequal noise, and covers better than the pairs bootstrap.",
    "pairs": "It takes the errors from the scatter itself.",
    "profile": "It follows the model's curvature, and no method that resamples does better here.",
    "covariance": "No method that resamples does better here.",
    "posterior": "No other method does better here.",
}


@stored("fit-comparison")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitComparison(OfFit, Comparison):
    """A fit's kinds of error side by side. It predicts by the recommended one."""

    def figures(self) -> Figures:
        first, *others = super().figures().items()
        return dict([first, (FIT_TITLE, self.plot_fit), *others])

    def spread(self) -> Spread:
        best = self.methods[self.recommended]
        if isinstance(best, OfFit):
            return best.spread()
        return Spread(best, self.n - 1, relies_on_sigma=False)


def compare_errors(
    fit: Fit, methods: Any, n_resamples: int | None, priors: Any, seed: int
) -> FitComparison:
    settings = Settings(n_resamples, seed, priors)
    names, is_chosen = _chosen(fit, methods, settings)
    results, notes = {}, []
    for name in names:
        try:
            results[name] = METHODS[name](fit, settings)
        except RunError:
            raise
        except InputError as refusal:
            if is_chosen or (name == "posterior" and settings.priors):
                raise
            notes.append(str(refusal))
    recommended, reason = _recommend(fit, results, bool(settings.priors))
    plain = Comparison.of(results, recommended, reason, seed=settings.seed, notes=notes)
    plain.notes[:] = [_attributed(note, results, fit) for note in plain.notes]
    return FitComparison(**vars(plain), fitted=fit.fitted)


def _attributed(note: str, results: Mapping[str, Result], fit: Fit) -> str:
    """Two bootstraps may each say how many refits they dropped."""
    sources = [name for name, result in results.items() if note in result.notes]
    return f"For {listed(sources)}: {note}" if sources and note not in fit.notes else note


def _chosen(fit: Fit, methods: Any, settings: Settings) -> tuple[list[str], bool]:
    """The methods to run, and whether the user named them one by one."""
    fit.resample_count(settings.n_resamples)
    if methods is None:
        is_curved = not fit.fitted.solution.optimum.is_linear or bool(fit.fitted.derive)
        extras = {
            "profile": fit.is_pinned or (fit.trusts_sigma and is_curved),
            "posterior": bool(settings.priors),
        }
        return [name for name in METHODS if extras.get(name, True)], False
    names = list(methods) if isinstance(methods, list | tuple) else [str(methods)]
    for name in names or [""]:
        require_choice("A method", name, ["all", *METHODS])
    if "all" in names:
        return list(METHODS), False
    if settings.priors and "posterior" not in names:
        raise InputError("Only the posterior uses priors, but it is not among the methods.")
    return names, True


def _recommend(fit: Fit, results: Mapping[str, Result], has_priors: bool) -> tuple[str, str]:
    """The first method in order of merit, among those with the fewest problems."""
    if has_priors:
        return "posterior", "It alone uses the priors that were given."
    first = _favourites(fit, results)
    ranked = [name for name in {**first, **_MERITS} if name in results]
    # That a quantity has no limit is a finding, which the other methods would only hide.
    best = min(ranked, key=lambda n: sum(p.code != "unbounded" for p in results[n].problems))
    return best, first.get(best, _MERITS[best])


def _favourites(fit: Fit, results: Mapping[str, Result]) -> dict[str, str]:
    """The methods that this fit's circumstances put first, each with the reason."""
    noise = fit.fitted.experiment.noise
    if fit.is_drifting:
        return {"bootstrap": "It alone allows for the correlation of neighbouring residuals."}
    if fit.is_pinned:
        where = "a value on a bound" if fit.names_on_bounds else "counts that fall to zero"
        return dict.fromkeys(["profile", "covariance"], f"Resampling fails for {where}.")
    if not fit.trusts_sigma:
        if fit.p_value is None:
            return {}
        verb = "exceeds" if fit.p_value < CHI2_ALARM else "may exceed"
        excess = f"{verb} what {noise.source} would give"
        return {"bootstrap": f"It takes the errors from the scatter, which {excess}."}
    exact = results.get("profile") or results.get("bootstrap") or fit
    is_linear = fit.fitted.solution.optimum.is_linear and not fit.fitted.derive
    if is_linear or (_agree(fit, exact) and not isinstance(noise, Counts)):
        return {"covariance": f"The scatter agrees with {noise.source}, and so adds nothing."}
    if isinstance(noise, Counts):
        reason = "The counts agree with Poisson noise, whose lopsided likelihood it follows."
    else:
        reason = "The model is too curved within its errors for the covariance ones."
    return dict.fromkeys(["profile", "bootstrap"], reason)


def _agree(fit: Fit, other: Result) -> bool:
    """Whether another method gives the covariance intervals, to a twentieth of their width."""
    ends = np.array([[estimate.interval(0.95) for estimate in r] for r in (fit, other)])
    return bool((np.abs(ends[0] - ends[1]) <= 0.05 * np.diff(ends[0])).all())
