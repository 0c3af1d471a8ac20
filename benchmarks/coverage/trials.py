"""Each method's intervals on one simulated data set."""

import warnings

import numpy as np
from scipy import stats

import ulam
from benchmarks.coverage.designs import Fit, line

LEVELS = (0.6827, 0.95)
RESAMPLES = 999


def trial(design, seed, *, only_default=False):
    """Whether the default raised a problem, and each method's interval at each level."""
    generator = np.random.default_rng([seed, *design.name.encode()])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        methods = (_of_fit if isinstance(design, Fit) else _of_statistic)(design, generator, seed)
        default = methods.pop("default")()
        found = {"default": [default.interval(level) for level in LEVELS]}
        for name, method in methods.items():
            if not only_default or name == "exact":
                try:
                    interval = method()
                    found[name] = [interval(level) for level in LEVELS]
                except ulam.InputError:
                    continue
    return bool(getattr(default, "problems", ())), found


def truth_of(design):
    return design.truth[1] if isinstance(design, Fit) else design.truth


class _Second:
    def __init__(self, result):
        self.interval, self.problems = result[1].interval, result.problems


def _of_fit(design, generator, seed):
    x, model = design.x, design.model
    y = model(x, *design.truth) + design.noise * design.errors(generator, size=len(x))
    fit = ulam.fit(model, x, y, p0=design.truth, rng=seed, workers=1, **design.options)

    def bootstrap(scheme, interval):
        return lambda: fit.bootstrap(RESAMPLES, scheme=scheme, interval=interval)[1].interval

    methods = {
        "default": lambda: _Second(fit.bootstrap(RESAMPLES)),
        "exact" if design.has_exact else "covariance": lambda: fit[1].interval,
        "jackknife": lambda: fit.jackknife()[1].interval,
        **{
            name: bootstrap("pairs", name) for name in ("percentile", "basic", "bca", "studentized")
        },
        **{name: bootstrap(name, "studentized") for name in ("wild", "residual")},
    }
    if model is line and not design.options:
        methods["SciPy"] = lambda: _scipy((x, y), _slope, True, seed)
    return methods


def _slope(x, y, axis):
    centred = x - x.mean(axis, keepdims=True)
    return (centred * y).sum(axis) / (centred**2).sum(axis)


def _of_statistic(design, generator, seed):
    samples, options = design.draw(generator), {"workers": 1, **design.options}

    def bootstrap(interval):
        return ulam.bootstrap(
            samples, design.function, n_resamples=RESAMPLES, interval=interval, rng=seed, **options
        )

    methods = {
        "default": lambda: bootstrap("auto"),
        "jackknife": lambda: ulam.jackknife(samples, design.function, **options).interval,
        **{
            n: lambda n=n: bootstrap(n).interval
            for n in ("percentile", "basic", "bca", "studentized")
        },
    }
    if design.exact:
        methods["exact"] = lambda: lambda level: design.exact(level, *samples)
    if not design.options.keys() - {"paired"}:
        methods["SciPy"] = lambda: _scipy(samples, design.function, "paired" in options, seed)
    return methods


def _scipy(samples, function, paired, seed):
    """SciPy's default, BCa, with the same resamples at each level."""
    first = stats.bootstrap(samples, function, n_resamples=RESAMPLES, paired=paired, rng=seed)
    again = {"n_resamples": 0, "bootstrap_result": first, "paired": paired}
    return lambda level: (
        (
            first
            if level == 0.95
            else stats.bootstrap(samples, function, confidence_level=level, **again)
        ).confidence_interval
    )


def tally(design, trials):
    """For each method: coverage at each level, and median width over the exact or default one's."""
    names = dict.fromkeys(name for _, found in trials for name in found)
    missing = [(np.nan, np.nan)] * len(LEVELS)
    ends = {n: np.array([found.get(n, missing) for _, found in trials], float) for n in names}
    truth = truth_of(design)
    with np.errstate(invalid="ignore"):
        widths = {name: np.nanmedian(np.diff(e)[..., 0], axis=0) for name, e in ends.items()}
    reference = widths.get("exact", widths["default"])
    return {
        name: (((e[..., 0] <= truth) & (truth <= e[..., 1])).mean(axis=0), widths[name] / reference)
        for name, e in ends.items()
    }
