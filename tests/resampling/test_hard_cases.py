"""Ordinary inputs on which the bootstrap goes wrong."""

import numpy as np
import pytest
from checkers import assert_rate
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import codes
from scipy import signal, stats

import ulam

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

INTERVALS = ["auto", "percentile", "basic", "bca", "studentized"]
X = np.random.default_rng(0).gamma(2, size=25)


def autoregressive(seed, phi=0.9, rows=200):
    return signal.lfilter([1], [1, -phi], np.random.default_rng(seed).normal(size=rows + 200))[200:]


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("interval", INTERVALS)
def test_constant_data(interval, compile):
    result = ulam.bootstrap([5] * 5, np.mean, interval=interval, compile=compile)
    assert (result.value, result.error, *result.interval(), codes(result)) == (5, 0, 5, 5, [])
    assert "constant" in result.notes[0]


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("interval", INTERVALS[:4])
@pytest.mark.parametrize("data", [[1, 2, 2, 2, 2, 2, 3], [1, 2, 2, 2, 3]])
def test_a_median_of_ties(data, interval, compile):
    result = ulam.bootstrap(data, np.median, interval=interval, compile=compile, rng=1)
    low, high = result.interval(0.95)
    assert 0 < low <= 2 <= high < 4
    assert not result.problems


def test_nan_and_masks():
    with pytest.raises(ulam.InputError, match="index 2"):
        ulam.bootstrap([1, 2, np.nan, 4, 5])
    result = ulam.bootstrap(np.ma.masked_equal([1, 2, 3, 4, -1], -1))
    assert (result.value, result.n) == (2.5, 4)
    assert "Left out 1" in str(result)


def figures(data, statistic, interval="auto", **options):
    result = ulam.bootstrap(data, statistic, interval=interval, n_resamples=999, rng=1, **options)
    jackknife = ulam.jackknife(data, statistic, **options)
    return np.array([result.error, jackknife.error, *np.subtract(result.interval(), result.value)])


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("scale", [2.0**-660, 2.0**660])
def test_scale(scale, interval, compile):
    data = np.array([1.0, 2, 3, 4, 10])
    found = figures(data * scale, np.mean, interval, compile=compile) / scale
    assert found == pytest.approx(figures(data, np.mean, interval, compile=compile), rel=1e-9)


@pytest.mark.parametrize("rows", [30, 30_000])
@pytest.mark.parametrize("statistic", ["mean", "std", "median"])
def test_offset(statistic, rows):
    data = 1e9 + 1e-3 * np.random.default_rng(0).normal(size=rows)
    found, plain = figures(data, statistic), figures(data - 1e9, statistic)
    assert found[:2] == pytest.approx(
        plain[:2], rel=1e-4 if statistic != "median" else 0.01, abs=2e-5 * (statistic == "median")
    )
    assert found[2:] == pytest.approx(plain[2:], abs=3e-7)


@given(st.integers(0, 10**6), st.sampled_from(["mean", "median", "quantile(x, 0.3)", "std", "iqr"]))
@settings(max_examples=40)
def test_intervals_hold_the_value_and_grow_with_the_level(seed, statistic):
    generator = np.random.default_rng(seed)
    data = generator.lognormal(size=generator.integers(3, 40)).round(generator.integers(0, 4))
    result = ulam.bootstrap(data, statistic, n_resamples=199, rng=seed)
    lows, highs = np.array([result.interval(p) for p in (0.2, 0.6827, 0.95, 0.999)]).T
    ends = np.array([*lows[::-1], result.value, *highs])
    assert (ends[1:] >= ends[:-1] - 1e-12).all()


def test_two_values_give_students_interval():
    exact = stats.t.interval(0.95, 1, 1.5, 0.5)
    assert ulam.bootstrap([1, 2]).interval(0.95) == pytest.approx(exact)


@pytest.mark.parametrize("statistic", ["std", np.std, "corr"])
def test_too_few_rows_for_the_statistic_is_never_silent(statistic):
    data = np.array([[1.0, 2.0], [2.0, 5.0]]) if statistic == "corr" else [1.0, 2.0]
    for compile in (True, False):
        assert "too-few-rows" in codes(ulam.bootstrap(data, statistic, compile=compile, rng=1))


def test_a_share_of_no_events_is_not_zero_plus_or_minus_zero():
    assert codes(ulam.bootstrap(X, "mean(x > 100)")) == ["too-few-rows"]
    assert codes(ulam.bootstrap(X, "mean(x > 100)", compile=False)) == ["too-few-rows"]


@pytest.mark.parametrize("compile", [True, False])
def test_a_share_is_smooth_and_stays_between_0_and_1(compile):
    assert codes(ulam.jackknife(X, "mean(x > 2)", compile=compile)) == []
    share = f"mean(x > {np.sort(X)[-4]})"
    assert ulam.bootstrap(X, share, compile=compile, rng=1).interval(0.99)[0] == 0


def test_a_total_has_no_bias_to_correct():
    assert ulam.jackknife(X, "sum")[0].bias_corrected is None


def test_an_outlier_is_seen_wherever_it_lies():
    x = np.random.default_rng(0).normal(size=10_000)
    x[1] = 1e4
    assert codes(ulam.jackknife(x)) == ["heavy-tails"]


def test_a_clock_neither_hides_memory_nor_feigns_it():
    t, slope = np.arange(200.0), "cov(t, v)/var(t)"
    white = {"t": t, "v": autoregressive(1, phi=0)}
    assert codes(ulam.jackknife({"t": t, "v": autoregressive(1)}, slope)) == ["serial-dependence"]
    assert (
        codes(ulam.jackknife(white, slope))
        == codes(ulam.jackknife(white, slope, block="auto"))
        == []
    )
    assert codes(ulam.jackknife({"t": t % 20, "v": white["v"]}, "corr")) == []
    assert codes(ulam.fit("a + b*x", t, autoregressive(1)).jackknife()) == ["serial-dependence"]


def test_strata_of_two_rows_keep_their_error():
    x = np.random.default_rng(0).normal(size=2000)
    assert ulam.bootstrap(x, strata=np.arange(2000) // 2, rng=1).error == pytest.approx(
        2000**-0.5, 0.1
    )


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("statistic", [np.max, np.min, np.ptp])
def test_extremes(statistic, compile):
    assert codes(ulam.bootstrap(X, statistic, n_resamples=99, compile=compile)) == ["extreme"]


def test_a_quantile_beyond_the_data():
    assert codes(ulam.bootstrap(X, "quantile(x, 0.99)")) == ["extreme"]
    result = ulam.bootstrap(X, "quantile(x, 0.9)")
    assert (codes(result), result.interval(0.95)[1]) == ([], np.inf)


@pytest.mark.parametrize("compile", [True, False])
def test_the_jackknife_of_a_median(compile):
    assert codes(ulam.jackknife(X, np.median, compile=compile)) == ["not-smooth"]
    assert codes(ulam.jackknife(X, np.std, compile=compile)) == []


def test_cauchy_data():
    draws = np.random.default_rng(0).standard_cauchy((400, 100))
    assert_rate(["heavy-tails" in codes(ulam.bootstrap(x, n_resamples=99)) for x in draws], 0.78, 1)
    assert not any(ulam.bootstrap(x, "median", n_resamples=99).problems for x in draws[:10])


def test_a_ratio_over_nearly_zero():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    result = ulam.bootstrap((x + 5, y - y.mean() + 0.15), "mean(x)/mean(y)", paired=True, rng=1)
    assert codes(result) == ["heavy-tails"]


def test_serial_dependence_points_to_blocks():
    for seed in range(20):
        (problem,) = ulam.bootstrap(autoregressive(seed), n_resamples=99).problems
        assert 'block="auto"' in problem.message
    assert codes(ulam.bootstrap(np.sort(autoregressive(0)))) == []
    assert codes(ulam.bootstrap(autoregressive(0), block="auto")) == []
    assert codes(ulam.bootstrap(np.arange(200) + autoregressive(0), block="auto")) == [
        "short-series"
    ]
    assert "may understate" in ulam.bootstrap(autoregressive(0), block=5).notes[0]


def test_a_stratum_of_one_row():
    assert codes(ulam.bootstrap(X, strata=np.arange(25) == 3)) == ["lone-unit"]


@pytest.mark.parametrize("interval", INTERVALS)
def test_swapping_two_samples_mirrors_the_interval(interval):
    first, second = (
        ulam.bootstrap(pair, "mean(x) - mean(y)", interval=interval, n_resamples=10**5, rng=1)
        for pair in ((X, X[:8] ** 2), (X[:8] ** 2, X))
    )
    tolerance = 1e-9 if interval == "auto" else 0.08 * first.error
    assert first.interval() == pytest.approx(-np.array(second.interval()[::-1]), abs=tolerance)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([],), {}, "0 usable row"),
        (([3.0], np.mean), {}, "at least 2"),
        (((X, X), "mean"), {}, "paired=True"),
        (((X, X[:5]), "corr"), {"paired": True}, "25 rows.*has 5"),
        (((X, X[:5]), "corr"), {}, "same rows"),
        (([X, X],), {}, "samples as a tuple"),
        (({"x": ["1", "2", "about 3"], "y": [1, 2, 4]},), {}, "'x' holds"),
        ((X, lambda x: np.sort(x) @ np.arange(25)), {"interval": "bca"}, "needs the jackknife"),
        ((["a", "b"],), {}, "not a real number"),
        ((X, "medain"), {}, "'medain' is not known.*median"),
        ((X, "x^2"), {}, "for each row"),
        ((X, "quantile(x, 95)"), {}, "range"),
        ((X, "corr"), {}, "two columns"),
        ((X, "log(-mean(x))"), {}, "nan"),
        ((X, 5), {}, "must be a function"),
        (({"x": X}, "mean(z)"), {}, "no column 'z'"),
        (({"x": X}, "1 + 1"), {}, "no column"),
        ((X, np.unique), {}, "changes shape"),
        ((X, lambda x: np.sort(x).mean() if x[0] == X[0] else [1, 2]), {}, "changes shape"),
        ((X, lambda x: None), {}, "real numbers"),
        ((X, lambda x, axis: np.sort(x).mean()), {"vectorized": True}, "last axis"),
        ((X,), {"names": ["a", "b"]}, "names"),
        ((X,), {"interval": "normal"}, "'bca'"),
        ((X, "median"), {"interval": "studentized"}, "interval='auto'"),
        ((X,), {"block": 13}, "from 1 to 12"),
        ((X,), {"block": 2, "strata": X > 1}, "cannot go with"),
        ((X,), {"strata": "group"}, "not a table"),
        ((X,), {"strata": [1, 2]}, "'strata' has 2"),
        ((X,), {"clusters": np.ones(25)}, "at least two clusters"),
        ((X,), {"clusters": np.arange(25) % 5, "strata": X > 1}, "several strata"),
        (((X, X[:5]),), {"strata": X > 1}, "one sample"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.bootstrap(*arguments, **options)


def test_an_exception_reaches_the_user_as_itself():
    def fussy(x):
        if x.mean() > X.mean() + 0.3:
            raise ZeroDivisionError("too large")
        return x.mean()

    with pytest.raises(ZeroDivisionError, match="too large") as caught:
        ulam.bootstrap(X, fussy, rng=1)
    assert "fussy on a resample" in caught.value.__notes__[0]


@pytest.mark.slow
def test_bca_of_a_million_values():
    x = np.random.default_rng(0).exponential(size=10**6)
    low, high = ulam.bootstrap(x, np.mean, interval="bca", rng=1).interval()
    assert (x.mean() - low, high - x.mean()) == pytest.approx((1e-3, 1e-3), rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [10, 30, 200, 5000])
@pytest.mark.parametrize("law", ["normal", "uniform", "exponential", "t5", "lognormal"])
def test_false_alarms_are_rare(law, rows):
    generator, alarms = np.random.default_rng(rows), []
    draw = (lambda size: generator.standard_t(5, size)) if law == "t5" else getattr(generator, law)
    statistics = ["mean(x)", "std(x)", "median(x)", "corr(x, y)", "mean(x)/mean(5 + abs(y))"]
    for seed in range(2000):
        data, statistic = tuple(draw(size=(2, rows))), statistics[seed % 5]
        result = ulam.bootstrap(data, statistic, paired=True, n_resamples=199, rng=seed)
        alarms.append(bool(result.problems))
    assert np.mean(alarms) < (0.05 if law == "lognormal" else 0.01)


@pytest.mark.parametrize("tool", [ulam.jackknife, ulam.bootstrap])
def test_an_infinite_leave_out_is_a_problem_and_no_numpy_warning(tool):
    with pytest.warns(ulam.UnreliableResultWarning) as caught:
        tool([0, 0, 0, 1.0], "1/sum(x)")
    assert {warning.category for warning in caught} == {ulam.UnreliableResultWarning}


def test_the_hash_of_the_data_covers_their_labels():
    x, pairs, halves = np.random.default_rng(0).normal(size=8), [0, 1] * 4, [0] * 4 + [1] * 4
    designs = [{}, {"strata": pairs}, {"strata": halves}, {"clusters": [0, 1, 2, 3] * 2}]
    assert len({ulam.jackknife(x, **design).data_hash for design in designs}) == len(designs)


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
def test_a_skewed_sample_lengthens_the_side_of_the_larger_spread():
    x = np.random.default_rng(0).exponential(size=30)
    spread, precision = ulam.bootstrap(x, ["std(x)", "1/std(x)"], rng=1)
    below, above = np.log(np.divide(spread.interval(0.95), spread.value))
    assert above > -1.3 * below
    assert precision.interval(0.95) == pytest.approx(1 / np.flip(spread.interval(0.95)))
