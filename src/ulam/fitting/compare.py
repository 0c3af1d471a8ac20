"""Every kind of error on one fit, and which of them to believe."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ulam.errors import InputError, require_choice
from ulam.fitting.jackknife import jackknife_fit
from ulam.fitting.resampled import names_on_bounds
from ulam.fitting.result import Fit
from ulam.resampling.summaries import resample_count
from ulam.results.comparison import Comparison
from ulam.results.result import Result


def _bootstrap(scheme: str, interval: str) -> Callable[[Fit, int, int], Result]:
    def run(fit: Fit, n_resamples: int, seed: int) -> Result:
        from ulam.fitting.bootstrap import bootstrap_fit  # Only now is Numba needed.

        return bootstrap_fit(fit, n_resamples, scheme, interval, seed)

    return run


METHODS: dict[str, Callable[[Fit, int, int], Result]] = {
    "covariance": lambda fit, n_resamples, seed: fit,
    "jackknife": lambda fit, n_resamples, seed: jackknife_fit(fit),
    "pairs": _bootstrap("pairs", "percentile"),
    "bootstrap": _bootstrap("auto", "auto"),
}


def compare_errors(
    fit: Fit, methods: Sequence[str] | str | None, n_resamples: int | None, seed: int
) -> Comparison:
    is_chosen = methods is not None and not (isinstance(methods, str) and methods == "all")
    given = list(methods) if isinstance(methods, list | tuple) else [str(methods)]
    names = given if is_chosen else list(METHODS)
    for name in names or [""]:
        require_choice("A method", name, METHODS)
    count = resample_count(n_resamples, fit.n)
    results, notes = {}, []
    for name in names:
        try:
            results[name] = METHODS[name](fit, count, seed)
        except InputError as refusal:
            if is_chosen:
                raise
            notes.append(str(refusal))
    recommended, reason = _recommend(fit, results)
    return Comparison.of(results, recommended, reason, seed=seed, notes=notes)


def _recommend(fit: Fit, results: Mapping[str, Result]) -> tuple[str, str]:
    """The first method in order of merit, among those with the fewest problems."""
    reasons = {
        "bootstrap": "Its intervals keep their coverage with few rows and with unequal noise.",
        "jackknife": "It allows for unequal noise, and covers better than the pairs bootstrap.",
        "pairs": "It takes the errors from the scatter itself.",
        "covariance": "No method that resamples does better here.",
    }
    first = {}
    if names_on_bounds(fit):
        first["covariance"] = "Resampling fails for a value on a bound."
    elif fit.trusts_sigma and _is_nearly_linear(fit, results.get("bootstrap", fit)):
        first["covariance"] = "Nothing contradicts the error bars, which say more than the scatter."
    elif fit.trusts_sigma:
        first["bootstrap"] = "The model is too curved within its errors for the covariance ones."
    elif fit.p_value is not None:
        first["bootstrap"] = "It takes the errors from the scatter, which exceeds the error bars."
    ranked = [name for name in {**first, **reasons} if name in results]
    best = min(ranked, key=lambda name: len(results[name].problems))
    return best, first.get(best, reasons[best])


def _is_nearly_linear(fit: Fit, bootstrap: Result) -> bool:
    """Whether refits of the same noise give the covariance intervals, to a tenth of their width."""
    if fit.solution.optimum.is_linear and not fit.quantities.derived:
        return True
    ends = np.array([[estimate.interval(0.95) for estimate in r] for r in (fit, bootstrap)])
    return bool((np.abs(ends[0] - ends[1]) <= 0.1 * np.diff(ends[0])).all())
