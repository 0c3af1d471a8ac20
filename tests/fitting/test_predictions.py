"""Bands, plots and the check of coverage."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import integrate, stats

import ulam

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

X, Y = np.arange(6.0), np.array([1.1, 2.9, 5.2, 6.8, 9.1, 10.9])
NEW = np.array([-1, 2.5, 9])
AT_NEW = 1.057143 + 1.977143 * NEW


def line(x, a, b):
    return a + b * x


def test_a_line_has_the_textbook_bands():
    fit = ulam.fit(line, X, Y)
    prediction, scatter, t = fit.predict(NEW), np.sqrt(fit.chi2 / 4), stats.t(4).ppf(0.975)
    leverage = 1 / 6 + (NEW - 2.5) ** 2 / 17.5
    assert prediction.values == pytest.approx(AT_NEW, abs=1e-5)
    assert prediction.interval(0.95)[1] - AT_NEW == pytest.approx(
        t * scatter * leverage**0.5, rel=1e-4
    )
    low = prediction.prediction_interval(0.95)[0]
    assert AT_NEW - low == pytest.approx(t * scatter * (1 + leverage) ** 0.5, rel=1e-4)
    assert prediction[1].interval() == fit.predict(2.5).interval()
    assert fit.predict().values == pytest.approx(Y - fit.residuals)


def test_a_band_is_the_interval_of_the_same_quantity_derived():
    x = np.linspace(0, 5, 12)
    y = 3 * np.exp(-x / 2) + np.random.default_rng(0).normal(0, 0.2, 12)
    fit = ulam.fit("y ~ a*exp(-x/tau)", x, y, derive={"late": "a*exp(-7/tau)"}, rng=1)
    for result in (fit, fit.bootstrap(), fit.bootstrap(interval="percentile"), fit.posterior()):
        for level in (0.5, 0.95):
            found = result.predict(7).interval(level)
            assert found == pytest.approx(result["late"].interval(level), rel=0.02)
        assert result.predict(7).error == pytest.approx(result["late"].error, rel=0.02)
    comparison = fit.compare()
    assert comparison.predict(7).interval() == comparison.methods["bootstrap"].predict(7).interval()


def test_new_measurements_need_their_own_error_bars():
    fit = ulam.fit(line, X, Y, sigma=1 + X)
    with pytest.raises(ulam.InputError, match="sigma="):
        fit.predict(NEW).prediction_interval()
    prediction = fit.predict(NEW, sigma=3)
    widths = np.diff(prediction.prediction_interval(), axis=0)[0]
    assert widths / 2 == pytest.approx(np.hypot(prediction.errors, 3), rel=1e-4)


def test_new_measurements_have_errors_in_x_too():
    fit = ulam.fit(line, X, Y, sigma=0.1, x_sigma=0.2)
    assert fit.predict(NEW).noise == pytest.approx([np.hypot(0.1, 0.2 * fit["b"].value)] * 3)
    assert fit.predict(NEW, sigma=0.1).noise == pytest.approx([0.1] * 3)


def test_a_place_without_error_still_shows_the_range_of_new_measurements():
    assert "-0.10 to 0.10" in str(ulam.fit("y ~ b*x", X, Y, sigma=0.1).predict(0))


@pytest.mark.parametrize("duration", [np.timedelta64(12, "h"), pd.Timedelta(hours=12)])
def test_error_bars_that_are_durations_take_the_unit_of_their_dates(duration):
    table = {"day": pd.date_range("2024-03-01", periods=6), "y": Y}
    for formula, name, more in (
        ("y ~ a + b*day", "x_sigma", {"sigma": 1}),
        ("day ~ a + b*y", "sigma", {}),
    ):
        found, plain = (ulam.fit(formula, table, **more, **{name: s}) for s in (duration, 0.5))
        assert found.errors == pytest.approx(plain.errors)


def test_new_counts_are_whole():
    fit = ulam.fit(
        "n ~ rate + b*x", {"x": np.arange(900) % 2, "n": np.full(900, 4)}, noise="poisson"
    )
    assert fit.predict(0).prediction_interval(0.9) == stats.poisson(4).interval(0.9)


@pytest.mark.parametrize(
    "formula", ["y ~ a + b*(x - mean(x))/std(x)", "y ~ a + b*(x + a)/sum(x + a)"]
)
def test_a_formula_s_summaries_stay_those_of_the_data(formula):
    assert ulam.fit(formula, X, Y).predict(NEW).values == pytest.approx(AT_NEW, abs=1e-4)


def test_a_model_that_starts_from_the_first_x_is_run_through_all_of_them():
    def solved(t, a, b):
        return integrate.odeint(lambda y, t: b, a, t)[:, 0]

    fit = ulam.fit(solved, X, Y, p0=[1, 2])
    assert fit.predict([9, 2.5]).values == pytest.approx(AT_NEW[:0:-1], abs=1e-4)
    with pytest.raises(ulam.InputError, match="depends on the others"):
        fit.predict(-1)
    with pytest.raises(ulam.InputError, match="depends on the others"):
        ulam.fit(lambda x, a, b: a + b * (x - x.mean()), X, Y).predict(NEW)


def test_dates_are_counted_from_the_same_origin():
    fit = ulam.fit("y ~ a + b*day", {"day": pd.date_range("2024-03-01", periods=6), "y": Y})
    for new in (
        "2024-03-10",
        np.datetime64("2024-03-10"),
        pd.DataFrame({"day": [pd.Timestamp(2024, 3, 10)]}),
        9,
    ):
        assert fit.predict(new).values == pytest.approx(AT_NEW[-1:], abs=1e-5)
    assert "day = 2024-03-10" in str(fit.predict(9))


def test_several_predictors():
    table = {"u (s)": X, "v": X**2 % 5, "y": Y}
    formula = ulam.fit("y ~ a + b*u + c*v", table)
    stacked = ulam.fit(lambda x, a, b, c: a + b * x[0] + c * x[1], (X, table["v"]), Y)
    exact = formula.values @ [np.ones(3), NEW, np.full(3, 2)]
    assert formula.predict({"u": NEW, "v": 2}).values == pytest.approx(exact)
    assert formula.predict(pd.DataFrame({"u (s)": NEW, "v": 2})).values == pytest.approx(exact)
    assert stacked.predict((NEW, 2)).values == pytest.approx(exact)
    with pytest.raises(ulam.InputError, match="predictors are u and v"):
        formula.predict(NEW)


@pytest.mark.parametrize("x", [[], [1, np.nan], [-1.0], "soon", [[1, 2], [3]]])
def test_bad_places_are_refused(x):
    with pytest.raises(ulam.InputError):
        ulam.fit("y ~ a*sqrt(x)", X, Y).predict(x)


def test_a_saved_formula_goes_on_and_a_saved_function_says_why_not(tmp_path):
    fit = ulam.fit("y ~ a*x^b + c", X, Y, sigma=0.2)
    fit.save(tmp_path / "fit.ulam")
    loaded = ulam.load(tmp_path / "fit.ulam")
    assert loaded.bootstrap(99, rng=1).replicates == pytest.approx(
        fit.bootstrap(99, rng=1).replicates
    )
    assert loaded.predict(9).interval() == fit.predict(9).interval()
    ulam.fit(line, X, Y).compare(n_resamples=99).save(tmp_path / "fit.ulam")
    loaded = ulam.load(tmp_path / "fit.ulam")
    assert "<html" in loaded.to_html()
    with pytest.raises(ulam.InputError, match="Fit the data again"):
        loaded.predict(9)


@pytest.mark.parametrize(
    ("formula", "table", "title"),
    [
        ("V ~ a + b*t", {"t (s)": X + 1.7e9, "V": Y * 1e-20}, "t (s)"),
        ("y ~ a + b*day", {"day": pd.date_range("2024-03-01", periods=6), "y": Y}, "day"),
        ("y ~ a + b*u + c*v", {"u": X, "v": X**2, "y": Y}, "fitted value"),
        ("y ~ a", {"y": Y}, "row"),
        ("y ~ a + b*`$x_1$`", {"$x_1$": X, "y": Y}, r"\$x_1\$"),
    ],
)
def test_the_plot_holds_the_data_and_the_residuals(formula, table, title):
    fit = ulam.fit(formula, table)
    figure = fit.plot()
    figure.canvas.draw()
    top, bottom = figure.axes
    assert top.lines[-1].get_ydata() == pytest.approx(table[formula[0]])
    assert bottom.lines[-1].get_ydata() == pytest.approx(fit.residuals)
    assert title in bottom.get_xlabel()
    pyplot.close(figure)


def test_coverage_shows_exact_intervals_to_be_exact_and_pairs_to_be_short():
    coverage = ulam.fit(line, X, Y).check_coverage(
        600, methods=["covariance", "pairs"], n_resamples=99, level=0.9, rng=1
    )
    exact, pairs = (coverage.methods[name]["b"] for name in ("covariance", "pairs"))
    assert exact.value == pytest.approx(0.9, abs=4 * exact.error)
    assert (pairs.remark, coverage.recommended, coverage.problems) == (
        "too short",
        "covariance",
        [],
    )


def test_coverage_follows_noise_that_grows():
    x = np.linspace(0, 1, 200)
    y = x + np.exp(4 * x) * np.random.default_rng(0).normal(size=200)
    coverage = ulam.fit(line, x, y).check_coverage(400, methods=["covariance", "jackknife"], rng=1)
    assert "-fold" in coverage.method
    assert (
        coverage.methods["covariance"]["b"].value < 0.6 < coverage.methods["jackknife"]["b"].value
    )


def test_coverage_says_when_no_method_is_right():
    x = 2.0 ** np.arange(10)
    fit = ulam.fit(line, x, x + np.cos(x))
    coverage = fit.check_coverage(200, methods="covariance", sigma=1 + x, rng=1)
    assert [problem.code for problem in coverage.problems] == ["poor-coverage"]


def test_coverage_imitates_counts_that_scatter_too_much():
    generator = np.random.default_rng(0)
    counts = generator.poisson(50 * generator.gamma(5, 0.2, 30))
    fit = ulam.fit("n ~ rate", {"n": counts}, noise="poisson")
    coverage = fit.check_coverage(100, methods=["covariance", "jackknife"], rng=1)
    assert coverage.methods["covariance"].value < 0.45 < 0.5 < coverage.methods["jackknife"].value
    assert not coverage.problems


def test_a_saved_function_s_band_is_not_that_of_a_curved_cloud(tmp_path):
    kelvin = np.linspace(300, 340, 12)
    rate = 1e9 * np.exp(-7000 / kelvin)
    fit = ulam.fit(lambda t, a, e: a * np.exp(-e / t), kelvin, rate, sigma=rate / 10, p0=[1e9, 7e3])
    fit.bootstrap(199, rng=1).save(tmp_path / "fit.ulam")
    figures = fit.plot(), ulam.load(tmp_path / "fit.ulam").plot_fit()
    own, loaded = (figure.axes[0].collections[0] for figure in figures)
    assert loaded.get_paths()[0].vertices == pytest.approx(own.get_paths()[0].vertices)
    assert "covariance" in loaded.get_label()


def test_a_power_law_is_drawn_on_logarithmic_axes_with_all_its_bars():
    x = np.geomspace(1e-3, 1e3, 20)
    top, _ = ulam.fit("y ~ a*x^b", x, x**0.7, sigma=0.4 * x**0.7).plot().axes
    assert (top.get_xscale(), top.get_yscale()) == ("log", "log")
    assert top.get_ylim()[1] > 1.4 * 1e3**0.7


def test_a_checkpoint_knows_a_derived_quantity_by_more_than_its_value(tmp_path):
    def run(cap):
        fit = ulam.fit(line, X, Y, derive={"c": f"min(b, {cap})"})
        return fit.bootstrap(99, checkpoint=tmp_path / "run.ulam")

    assert run(2.0).seed == run(2.0).seed
    with pytest.raises(ulam.InputError, match="differs in the definition of c"):
        run(2.1)
