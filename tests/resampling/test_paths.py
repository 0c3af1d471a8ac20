"""Sums, order statistics, the batched graph and the plain loop give one answer."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from checkers import assert_same_distribution
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ulam
from ulam.engine.scheduler import Scheduler
from ulam.resampling.inputs import read_inputs
from ulam.resampling.plan import Plan

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

X, Y = np.random.default_rng(0).gamma(3, size=(2, 23))
LABELS = np.arange(23) ** 2 % 11

OF_SUMS = {
    "mean": lambda x, y: x.mean(),
    "len": lambda x, y: np.std(x) / np.sqrt(len(x)) + np.sum(y / len(y)),
    "ratio": lambda x, y: np.sum(x) / np.sum(y),
    "corrcoef": lambda x, y: np.corrcoef(x, y)[0, 1],
    "slope": lambda x, y: np.cov(x, y)[0, 1] / np.var(x, ddof=1),
    "kurtosis": lambda x, y: np.mean(((x - x.mean()) / x.std()) ** 4),
    "weighted": lambda x, y: np.average(np.log(x), weights=y),
    "share": lambda x, y: np.mean((x > 2) & (y < 4)),
    "vector": lambda x, y: {"log": np.log(x.mean()), "gap": abs(np.mean(-(y - x.mean())))},
}
OF_ORDER = {
    "median": lambda x, y: np.median(x),
    "quantiles": lambda x, y: np.percentile(np.log(x * y), [10, 50, 77]),
    "range": lambda x, y: np.ptp(x) / np.subtract(*np.quantile(x, [0.75, 0.25])) / len(x),
}
OTHERS = {
    "deviation": lambda x, y: np.mean(abs(x - x.mean())),
    "mad": lambda x, y: np.median(abs(x - np.median(x))),
    "two medians": lambda x, y: np.median(x) - np.median(y),
    "mixed": lambda x, y: np.median(x) / np.mean(x),
    "lagged": lambda x, y: np.mean(x[1:] * x[:-1]),
}
DESIGNS = {
    "rows": {},
    "strata": {"strata": np.arange(23) % 3},
    "clusters": {"clusters": LABELS},
    "both": {"clusters": LABELS, "strata": LABELS % 2},
    "blocks": {"block": 4},
}


def path_of(data, statistic):
    inputs = read_inputs(data, statistic, True, None, None, False, "raise")
    plan = Plan.of(inputs, None, None, 0.9, Scheduler(), True)
    return type(plan.path(plan.units)).__name__


@pytest.mark.parametrize(
    ("path", "statistics"), [("BySums", OF_SUMS), ("ByOrder", OF_ORDER), ("ByLoop", OTHERS)]
)
def test_the_path_comes_from_the_graph(path, statistics):
    assert {path_of((X, Y), statistic) for statistic in statistics.values()} == {path}


def both_ways(tool, *arguments, **options):
    fast, plain = (tool(*arguments, compile=compile, **options) for compile in (True, False))
    assert not any("plain Python" in note for note in fast.notes)
    return fast, plain


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", [*OF_SUMS, *OF_ORDER, *OTHERS])
def test_every_path_matches_the_plain_loop(name, design):
    statistic, options = (OF_SUMS | OF_ORDER | OTHERS)[name], {"paired": True, **DESIGNS[design]}
    fast, plain = both_ways(ulam.jackknife, (X, Y), statistic, **options)
    assert fast.pseudo_values == pytest.approx(plain.pseudo_values, rel=1e-9, abs=1e-10)

    is_drawn_apart = name in OF_ORDER and design == "rows"
    count = 20_000 if is_drawn_apart else 300
    fast, plain = both_ways(ulam.bootstrap, (X, Y), statistic, n_resamples=count, rng=1, **options)
    if is_drawn_apart:
        # The sum tests the joint distribution.
        for weights in (*np.eye(len(fast)), (-1.0) ** np.arange(len(fast))):
            assert_same_distribution(*((r.replicates @ weights).round(9) for r in (fast, plain)))
    else:
        assert fast.replicates == pytest.approx(plain.replicates, rel=1e-9, abs=1e-11)


@pytest.mark.parametrize("options", [{}, {"block": 3}])
@pytest.mark.parametrize(
    "statistic", [lambda a, b: a.mean() - b.std(), lambda a, b: np.median(a) / np.median(b)]
)
def test_independent_samples(statistic, options):
    fast, plain = both_ways(ulam.jackknife, (X, Y[:10]), statistic, **options)
    assert fast.pseudo_values == pytest.approx(plain.pseudo_values)
    fast, plain = both_ways(ulam.bootstrap, (X, Y[:10]), statistic, rng=1, **options)
    assert_same_distribution(*(result.replicates[:, 0].round(9) for result in (fast, plain)))


@given(st.lists(st.sampled_from([0.0, 0.1, 0.7, 3.0, 1e9]), min_size=3, max_size=9, unique=False))
@settings(max_examples=60)
def test_sums_lose_nothing_to_outliers_ties_and_constant_resamples(values):
    def statistic(x):
        return [np.std(x), np.mean(x > 0.5)]

    fast, plain = both_ways(ulam.bootstrap, values, statistic, n_resamples=200, rng=1)
    assert fast.replicates == pytest.approx(plain.replicates, rel=1e-6, abs=1e-6)
    fast, plain = both_ways(ulam.jackknife, values, statistic)
    assert fast.errors == pytest.approx(plain.errors, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("design", DESIGNS)
def test_studentized_intervals_agree_between_paths(design):
    options = {"interval": "studentized", "n_resamples": 99, "rng": 1, **DESIGNS[design]}
    fast, plain = both_ways(ulam.bootstrap, (X, Y), OF_SUMS["ratio"], paired=True, **options)
    assert fast.interval() == pytest.approx(plain.interval())


def test_errors_of_designs_match_their_formulas():
    cluster_sums, sizes = np.bincount(LABELS, X - X.mean()), np.bincount(LABELS)
    count = np.count_nonzero(sizes)
    shifts = (-cluster_sums / (23 - sizes))[sizes > 0]
    assert ulam.jackknife(X, clusters=LABELS).error == pytest.approx(
        np.sqrt(count - 1) * shifts.std()
    )

    strata = np.arange(23) % 2
    variance = sum(np.var(X[strata == s]) * np.sum(strata == s) for s in (0, 1)) / (23 * 21)
    result = ulam.bootstrap(X, strata=strata, n_resamples=10**5, rng=1)[0]
    assert result.error == pytest.approx(np.sqrt(variance), abs=5 * result.mc_error)

    means = X[:20].reshape(5, 4).mean(axis=1)
    assert ulam.jackknife(X[:20], block=4).error == pytest.approx(stats.sem(means))

    welch = stats.ttest_ind(X, Y[:9], equal_var=False).confidence_interval(0.9)
    assert ulam.jackknife((X, Y[:9]), "mean(x) - mean(y)").interval(0.9) == pytest.approx(welch)


def test_strata_keep_their_positions():
    strata = np.arange(23) % 3
    result = ulam.bootstrap(strata * 1.0, lambda x: float(x[strata == 2].mean()), strata=strata)
    assert set(result.replicates.ravel()) == {2.0}


def test_a_jackknife_of_many_rows_falls_back_on_groups():
    x = np.sort(np.random.default_rng(0).normal(size=30_000))
    result = ulam.jackknife(x, np.mean, compile=False)
    assert "2000 random groups" in result.method
    assert result.error == pytest.approx(stats.sem(x), rel=0.08)


MATRIX = np.column_stack([X, Y])


@pytest.mark.parametrize(
    ("data", "statistic", "options"),
    [
        (MATRIX, "corr", {}),
        (MATRIX, lambda d: np.corrcoef(d.T)[0, 1], {}),
        (MATRIX, lambda d: np.corrcoef(d, rowvar=False)[1, 0], {}),
        (MATRIX, lambda d: np.corrcoef(d[:, 0], d[:, 1])[0, 1], {}),
        (MATRIX, lambda d: stats.pearsonr(*d.T)[0], {}),
        (MATRIX, lambda d, axis: stats.pearsonr(d[0], d[1], axis=axis)[0], {"vectorized": True}),
        ((X, Y), lambda x, y, axis: stats.pearsonr(x, y, axis=axis)[0], {"vectorized": True}),
        ({"u": X, "v": Y}, "corr(u, v)", {}),
        ({"u": np.exp(X), "v": Y - X}, "corr(log(u), v + log(u))", {}),
        ({"u": X, "v": Y, "unused": [None] * 23}, lambda t: np.corrcoef(t.u, t["v"])[0, 1], {}),
        (pd.DataFrame({"u": X, "v": Y}), lambda t: t.u.corr(t.v), {}),
    ],
)
def test_every_spelling_of_a_correlation_gets_the_same_interval(data, statistic, options):
    found = ulam.bootstrap(data, statistic, paired=True, n_resamples=200, rng=1, **options)
    expected = ulam.bootstrap((X, Y), "corr(x, y)", paired=True, n_resamples=200, rng=1)
    assert found.replicates == pytest.approx(expected.replicates)
    assert found.interval(0.95) == pytest.approx(expected.interval(0.95))
    assert found.interval_method == "arctanh jackknife-t"


def test_a_data_frame_behaves_as_one():
    frame = pd.DataFrame({"x": X, "group": np.where(LABELS % 2, "a", "b")})
    assert ulam.jackknife(frame, lambda t: t.x.std()).value == frame.x.std()

    def gap(t):
        return t.groupby("group").x.mean().diff().iloc[-1]

    result = ulam.jackknife(frame, gap, strata="group")
    apart = ulam.jackknife((X[LABELS % 2 == 0], X[LABELS % 2 == 1]), "mean(x) - mean(y)")
    assert (result.value, result.error) == pytest.approx((apart.value, apart.error))


FRAME = pd.DataFrame({"y": X, "ok": Y > 3, "g": np.where(Y > 2, "a", "b"), "gappy": np.nan}, Y)


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        (FRAME, lambda t: t.y[t.ok].mean()),
        (FRAME, lambda t: t[t.y > 2].y.mean()),
        (FRAME, lambda t: np.polyfit(t.index, t.y, 1)[0]),
        (FRAME, lambda t: t.y.std() + t["y"].median()),
        (FRAME.y, lambda y: y.std()),
        (FRAME.y, lambda y: y.skew()),
        (X > 3, lambda mask: (~mask).mean()),
        (np.arange(23), lambda rows: X[rows].mean()),
    ],
)
def test_a_function_gets_its_data_in_the_kind_given(data, statistic):
    rest = getattr(data, "iloc", data)
    without = np.array([statistic(rest[np.arange(23) != row]) for row in range(23)])
    expected = 23 * statistic(data) - 22 * without
    assert ulam.jackknife(data, statistic).pseudo_values.ravel() == pytest.approx(expected)


def test_named_values_are_matched_by_name():
    result = ulam.bootstrap(FRAME, lambda t: t.groupby("g", sort=False).ok.mean(), n_resamples=50)
    assert sorted(result.names) == ["a", "b"]
    assert result["b"].error == 0 < result["a"].error


def test_names_and_covariance_of_several_values():
    result = ulam.jackknife(MATRIX, lambda d: d.mean(axis=0), names=["u", "v"])
    assert result.names == ["u", "v"]
    assert result.covariance == pytest.approx(np.cov(X, Y) / 23)
    assert ulam.jackknife({"t (s)": X, "label": ["a"] * 23}, "Mean").names == ["mean(`t (s)`)"]
    assert ulam.jackknife((X, Y), OF_SUMS["vector"], paired=True).names == ["log", "gap"]


SCRATCH = np.empty(2)


def test_statistics_with_side_effects_show_their_true_behaviour():
    def sorting(x):
        x.sort()
        SCRATCH[:] = x[0], x.mean()
        return SCRATCH

    data = X.copy()
    found = ulam.bootstrap(data, sorting, n_resamples=200, rng=1)
    plain = ulam.bootstrap(data, lambda x: [x.min(), x.mean()], n_resamples=200, rng=1)
    assert found.replicates == pytest.approx(plain.replicates)
    assert (data == X).all()

    noise = np.random.default_rng(0).normal
    assert ulam.bootstrap(X, lambda x: x.mean() + 10 * noise(), rng=1).error == pytest.approx(
        10, 0.1
    )


def test_a_statistic_that_needs_every_row_still_has_a_bootstrap():
    result = ulam.bootstrap(X, lambda x: np.sort(x) @ np.linspace(0, 1, 23), rng=1)
    assert result.interval()[0] < result.value < result.interval()[1]


@pytest.mark.parametrize("statistic", ["std", "median", "mean(abs(x - mean(x)))", stats.gmean])
def test_the_same_bits_from_any_workers(statistic):
    x = np.random.default_rng(0).gamma(3, size=3000)

    def bits(**who):
        count = 200 if callable(statistic) else 3000
        result = ulam.bootstrap(x, statistic, n_resamples=count, rng=4, **who)
        return result.replicates.tobytes(), result.interval()

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert bits(workers=1) == bits(workers=2) == bits(workers=7) == bits(executor=pool)


def sorted_gap(x, axis=None):
    calls.append(x.shape)
    return np.diff(np.sort(x), axis=-1).mean(axis)


def ignores_its_axis(x, axis=None):
    calls.append(x.shape)
    return np.sort(x - x.min())[..., 2:].mean(axis)


calls = []


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("kind", [float, int])
@pytest.mark.parametrize(
    ("function", "is_batched"), [(sorted_gap, True), (ignores_its_axis, False)]
)
def test_an_axis_is_used_only_if_it_gives_the_same_values(function, is_batched, kind):
    x = np.random.default_rng(0).normal(0, 1000, 300).astype(kind)
    calls.clear()
    found = ulam.bootstrap(x, function, n_resamples=999, rng=1)
    assert (len(calls) < 100) == is_batched
    plain = ulam.bootstrap(x, function, n_resamples=999, compile=False, rng=1)
    np.testing.assert_allclose(found.replicates, plain.replicates, rtol=1e-12)
    assert found.interval() == pytest.approx(plain.interval())
