"""Densities on which a sampler must be right, or say that it is not."""

import math

import numpy as np
import pytest
from scipy import special, stats

import ulam

both_ways = pytest.mark.parametrize("compile", [True, False], ids=["compiled", "python"])
may_warn = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")


def seeds(count):
    later = (pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, count + 1))
    return pytest.mark.parametrize("seed", [1, *later])


def assert_moments(estimate, mean, deviation):
    assert estimate.value == pytest.approx(mean, abs=5 * estimate.mc_error)
    assert estimate.error == pytest.approx(deviation, rel=0.15)


def problems_of(*arguments, **options):
    with pytest.warns(ulam.UnreliableResultWarning):
        return [problem.code for problem in ulam.sample(*arguments, rng=1, **options).problems]


def test_a_start_of_zero_density_is_repaired_or_refused():
    def window(x):
        return 0.0 if 2 < x[0] < 3 else -math.inf

    assert_moments(ulam.sample(window, [0.5], bounds=[(0, 5)], rng=1)[0], 2.5, 12**-0.5)
    with pytest.raises(ulam.InputError, match=r"not finite at x = 0.5"):
        ulam.sample(window, [0.5], bounds=[(0, 1)], rng=1)


@both_ways
@pytest.mark.parametrize(
    "density", [lambda x: 0 * x[0], lambda x: -np.log1p(np.exp(-x[0]))], ids=["flat", "logistic"]
)
def test_improper_densities(density, compile):
    assert problems_of(density, [0.0], compile=compile) == ["improper"]


def test_nan_is_a_counted_rejection():
    run = ulam.sample("log(x) - x", [1.0], rng=1)
    assert_moments(run[0], 2, math.sqrt(2))
    assert "NaN" in run.notes[0]


@both_ways
@seeds(5)
def test_scales_far_apart(compile, seed):
    def density(x):
        return -((x[0] / 1e-6) ** 2 + (x[1] / 1e6) ** 2) / 2

    run = ulam.sample(density, [1, 1], compile=compile, rng=seed)
    assert_moments(run[0], 0, 1e-6)
    assert_moments(run[1], 0, 1e6)


@both_ways
@seeds(5)
def test_a_correlation_near_one(compile, seed):
    rho = 0.99999

    def density(x):
        return -(x[0] ** 2 + x[1] ** 2 - 2 * rho * x[0] * x[1]) / (2 * (1 - rho**2))

    observe = {"gap": lambda x: x[0] - x[1]}
    run = ulam.sample(density, [1, -3], observe=observe, compile=compile, rng=seed)
    assert_moments(run[0], 0, 1)
    assert_moments(run["gap"], 0, math.sqrt(2 * (1 - rho)))


def two_modes(x):
    return np.logaddexp(np.log(0.3) - (x[0] + 10) ** 2 / 2, np.log(0.7) - (x[0] - 10) ** 2 / 2)


@seeds(10)
@pytest.mark.parametrize(
    "options",
    [{"bounds": [(-30, 30)]}, {"bounds": [(-30, 30)], "temper": True}, {"temper": True}],
    ids=["bounded", "both", "tempered"],
)
def test_two_modes_get_their_weights(options, seed):
    run = ulam.sample(two_modes, [10.0], observe={"right": lambda x: x[0] > 0}, rng=seed, **options)
    assert_moments(run["right"], 0.7, math.sqrt(0.21))


def test_chains_that_cannot_cross_between_modes_disagree():
    options = {"bounds": [(-30, 30)], "temper": False, "method": "hmc", "draws": 200}
    assert "chains-disagree" in problems_of(two_modes, **options)


def test_a_chain_that_never_moves():
    assert problems_of(lambda x: 0.0 if x[0] == 1 else -np.inf, [1.0]) == ["stuck"]


@pytest.mark.parametrize(
    ("density", "bounds"),
    [
        ("-log(1 + x^2)", [None]),
        ("-x^2 - 1.5*log(1 + y^2)", [None, None]),
        ("-2.25*log(1 + x^2 + y^2 + z^2)", [None] * 3),
        ("-2.5*log(x) - 1/x", [(0, None)]),
    ],
    ids=["Cauchy", "t2 beside a normal", "multivariate t", "inverse gamma"],
)
def test_no_finite_variance(density, bounds):
    assert "heavy-tails" in problems_of(density, bounds=bounds, ess=300)


def test_an_observed_quantity_with_no_finite_variance():
    assert problems_of("-x^2", [1.0], observe={"inverse": "1/x"}) == ["heavy-tails"]


def test_power_tails_with_a_variance_raise_no_alarm():
    assert_moments(ulam.sample("-3*log(1 + x^2/5)", [0.0], rng=1)[0], 0, math.sqrt(5 / 3))


@may_warn
@seeds(3)
def test_the_funnel_is_right_or_a_problem(seed):
    def funnel(x):
        return -(x[0] ** 2) / 18 - np.sum(x[1:] ** 2) * np.exp(-x[0]) / 2 - 4.5 * x[0]

    run = ulam.sample(funnel, np.ones(10), rng=seed)
    if {problem.code for problem in run.problems} <= {"heavy-tails"}:
        assert_moments(run[0], 0, 3)


@seeds(5)
def test_a_curved_ridge(seed):
    run = ulam.sample("-x^2/2 - (y - x^2)^2", [0, 0], rng=seed)
    assert_moments(run["x"], 0, 1)
    assert_moments(run["y"], 1, math.sqrt(2.5))


def test_a_gradient_that_cannot_be_compiled():
    def density(x):
        return 2 * x[0] - special.gammaln(x[0] + 1)

    grid = np.linspace(0, 40, 4001)[None]
    mean, square = (np.average(grid[0] ** k, weights=np.exp(density(grid))) for k in (1, 2))
    run = ulam.sample(density, bounds=[(0, None)], method="hmc", ess=500, rng=1)
    assert_moments(run[0], mean, math.sqrt(square - mean**2))


@seeds(10)
def test_a_second_mode_is_found_in_five_unbounded_dimensions(seed):
    def density(x):
        return np.logaddexp(-np.sum((x + 4) ** 2) / 2, -np.sum((x - 4) ** 2) / 2)

    assert_moments(ulam.sample(density, np.ones(5), rng=seed)[0], 0, math.sqrt(17))


def log_normal(x, centre, width):
    return -np.sum(((x - centre) / width) ** 2) / 2 - len(x) * np.log(width)


MIXTURES = {
    "logaddexp": lambda a, b: np.logaddexp(np.log(0.7) + a, np.log(0.3) + b),
    "log of a sum": lambda a, b: np.log(7 * np.exp(a) + np.exp(b) * 3) - 1,
    "log of an array's sum": lambda a, b: np.log(
        np.sum([0.7, 0.3] * np.exp(np.array([1, 0]) * a + np.array([0, 1]) * b))
    ),
}


@seeds(3)
@pytest.mark.parametrize(
    ("form", "centre", "width"),
    [(form, 8, 0.1) for form in MIXTURES] + [("logaddexp", 100, 1e-3), ("logaddexp", 0.5, 0.05)],
)
def test_a_narrow_mode_is_seen_from_a_wide_one(form, centre, width, seed):
    def density(x):
        return MIXTURES[form](log_normal(x, 0, 1), log_normal(x, centre, width))

    observe = {"narrow": lambda x: np.sum((x - centre) ** 2) < 36 * width**2}
    run = ulam.sample(density, np.ones(5), observe=observe, rng=seed)
    assert_moments(run["narrow"], 0.3, math.sqrt(0.21))


@both_ways
@seeds(3)
def test_mass_within_rounding_of_a_bound(compile, seed):
    def density(x):
        return -0.9 * np.log(x[0]) - 0.98 * np.log(1 - x[0]) - 0.95 * np.log(x[1] - 3) - x[1]

    options = {"ess": 20_000 if compile else 500, "compile": compile}
    run = ulam.sample(density, bounds=[(0, 1), (3, None)], rng=seed, **options)
    assert_moments(run[0], 0.1 / 0.12, stats.beta(0.1, 0.02).std())
    assert run[1].value == pytest.approx(3.05, abs=5 * run[1].mc_error)
    assert (run.draws[..., 0] < 1).all()


@seeds(10)
def test_a_spike_at_a_bound_is_not_a_heavy_tail(seed):
    run = ulam.sample("-0.95*log(x) - x", bounds=[(0, None)], rng=seed)
    assert run.value == pytest.approx(0.05, abs=5 * run[0].mc_error)


@seeds(3)
def test_walls_that_are_not_given_as_bounds(seed):
    run = ulam.sample(lambda x: -np.sum(x) if np.all(x > 0) else -np.inf, np.ones(10), rng=seed)
    assert_moments(run[0], 1, 1)


@seeds(5)
def test_tails_that_mix_slower_than_the_bulk_raise_no_alarm(seed):
    run = ulam.sample(lambda x: -np.sum(abs(x)), np.ones(20), rng=seed)
    assert_moments(run[0], 0, math.sqrt(2))


def test_bounds_so_wide_that_rounding_hides_the_density():
    assert_moments(ulam.sample("-(x - 3)^2/2", bounds=[(-1e12, 1e12)], rng=1)[0], 3, 1)
    assert problems_of("-(x - 3)^2/2", bounds=[(-1e20, 1e20)]) == ["bounds-too-wide"]
