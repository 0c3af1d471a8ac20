"""Every kind of error on one fit, and which of them to believe."""

from collections.abc import Callable, Mapping, Sequence

from ulam.errors import InputError, require_choice
from ulam.fitting.jackknife import jackknife_fit
from ulam.fitting.resampled import names_on_bounds
from ulam.fitting.result import Fit
from ulam.resampling.summaries import resample_count
from ulam.results.comparison import Comparison
from ulam.results.result import Result


def _pairs(fit: Fit, n_resamples: int, seed: int) -> Result:
    from ulam.fitting.bootstrap import bootstrap_fit

    return bootstrap_fit(fit, n_resamples, "pairs", "percentile", seed)


METHODS: dict[str, Callable[[Fit, int, int], Result]] = {
    "covariance": lambda fit, n_resamples, seed: fit,
    "jackknife": lambda fit, n_resamples, seed: jackknife_fit(fit),
    "pairs": _pairs,
}


def compare_errors(
    fit: Fit, methods: Sequence[str] | str | None, n_resamples: int | None, seed: int
) -> Comparison:
    is_chosen = methods is not None and methods != "all"
    names = list(
        METHODS if not is_chosen else [methods] if isinstance(methods, str) else methods or []
    )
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
        "jackknife": "It allows for unequal noise, and covers better than the pairs bootstrap.",
        "pairs": "It takes the errors from the scatter itself.",
        "covariance": "No method that resamples does better here.",
    }
    if names_on_bounds(fit):
        first = {"covariance": "Resampling fails for a value on a bound."}
    elif fit.solution.model.observations.sigma is None:
        first = {}
    elif any(problem.code == "poor-fit" for problem in fit.problems):
        first = {"jackknife": "It takes the errors from the scatter, which exceeds the error bars."}
    else:
        first = {
            "covariance": "Nothing contradicts the error bars, which say more than the scatter."
        }
    ranked = [name for name in {**first, **reasons} if name in results]
    best = min(ranked, key=lambda name: len(results[name].problems))
    return best, first.get(best, reasons[best])
