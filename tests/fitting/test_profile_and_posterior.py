import numpy as np
import pytest
from scipy import stats

import ulam

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

X, Y = np.arange(6.0), np.array([1.1, 2.9, 5.2, 6.8, 9.1, 10.9])
T = np.linspace(0, 6, 15)
SIGNAL = 3 * np.exp(-T / 2) + 1 + np.random.default_rng(0).normal(0, 0.2, 15)


def line(x, a, b):
    return a + b * x


def decay(t, a, tau, c):
    return a * np.exp(-t / tau) + c


def least_chi2(tau):
    design = np.column_stack([np.exp(-T / tau), np.ones(15)])
    return np.linalg.lstsq(design / 0.2, SIGNAL / 0.2)[1][0]


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("level", [0.3, 0.6827, 0.9, 0.95, 0.99])
def test_chi2_has_risen_by_the_right_amount_at_each_end(level, compile):
    fit = ulam.fit(decay, T, SIGNAL, sigma=0.2, p0=[3, 2, 1], compile=compile)
    rises = [least_chi2(end) - fit.chi2 for end in fit.profile()["tau"].interval(level)]
    assert np.sqrt(rises) == pytest.approx([stats.norm.isf((1 - level) / 2)] * 2, rel=0.01)


def test_without_error_bars_the_rise_follows_student():
    fit = ulam.fit(decay, T, SIGNAL)
    best = least_chi2(fit["tau"].value)
    rises = [(least_chi2(end) - best) / (best / 12) for end in fit.profile()["tau"].interval(0.95)]
    assert rises == pytest.approx([stats.f(1, 12).ppf(0.95)] * 2, rel=5e-3)


def test_a_profile_does_not_depend_on_how_the_model_is_written():
    profile = ulam.fit(decay, T, SIGNAL, sigma=0.2, derive={"rate": "1/tau"}).profile()
    assert 1 / np.array(profile["rate"].interval()[::-1]) == pytest.approx(
        profile["tau"].interval(), rel=1e-3
    )
    assert profile["tau"].error == pytest.approx(np.diff(profile["tau"].interval())[0] / 2, 1e-4)


def test_a_parabola_s_profile_has_the_covariance_error_however_it_is_found():
    fit = ulam.fit(line, X, Y, bounds={"b": (-10, 10)}, derive={"twice": "2*b"})
    assert fit.profile().errors == pytest.approx(fit.errors, rel=1e-3)


def test_a_profile_keeps_the_cancelling_of_correlated_parameters():
    kelvin = np.linspace(300, 340, 12)
    rate = 1e9 * np.exp(-7000 / kelvin)
    fit = ulam.fit("y ~ A*exp(-E/x)", kelvin, rate, sigma=0.1 * rate)
    result = fit.compare(["covariance", "profile"])
    assert result.recommended == "profile"
    assert result.predict(320).error == pytest.approx(0.1 * 0.3162 / 12**0.5, rel=0.02)
    assert "Linearised" in result.predict(320).method


@pytest.mark.parametrize("best", [0, 1e-12, 1e-3])
@pytest.mark.parametrize("bounds", [None, {"a": (0, None)}])
def test_constant_and_stationary_quantities_have_their_profiles(best, bounds):
    derive = {"square": "a^2", "constant": "2*b"}
    fit = ulam.fit(line, X[:4], X[:4] + best, sigma=1, fixed={"b": 1}, bounds=bounds, derive=derive)
    profile = fit.profile()
    assert profile["square"].interval() == pytest.approx((0, (best + 0.5) ** 2), abs=3e-3)
    assert profile["constant"].interval() == (2, 2)


def test_the_profile_of_a_ratio_is_fieller_s_interval():
    fit = ulam.fit(line, X, Y, sigma=0.7, derive={"r": "b/a"})
    (a, b), c = fit.values[:2], fit.covariance
    ends = np.roots([a * a - c[0, 0], 2 * (c[0, 1] - a * b), b * b - c[1, 1]])
    profile = fit.profile()["r"]
    assert profile.interval() == pytest.approx(np.sort(ends), rel=2e-3)
    assert profile.interval(0.99)[1] == np.inf


def test_a_side_that_the_data_leave_open_is_infinite_and_a_problem():
    fit = ulam.fit("y ~ a*exp(-x/tau)", X, [5.1, 4.8, 5.2, 4.7, 5.0, 4.9], sigma=0.3)
    result = fit.compare(n_resamples=999, rng=1)
    assert result.recommended == "profile"
    assert 30 < result["tau"].interval()[0] < result["tau"].interval()[1] == np.inf
    assert "unbounded" in [problem.code for problem in result.problems]
    assert result.to_dict()["estimates"]["tau"]["high"] is None


def test_a_bound_ends_a_profile():
    fit = ulam.fit(line, X, Y, sigma=1, bounds={"b": (2.1, None), "a": (None, 1)})
    profile, best, error = fit.profile(), 1.977143, 0.239046
    assert profile["b"].interval() == pytest.approx(
        (2.1, best + np.hypot(2.1 - best, error)), rel=1e-4
    )
    assert profile["a"].interval()[1] == 1


def test_the_model_s_own_limit_ends_a_profile():
    def root(x, a, b):
        if b < 0:
            raise ValueError("negative")
        return a + np.sqrt(b) * x

    fit = ulam.fit(root, X, Y / 20, sigma=1, p0=[0, 0.01])
    assert fit.profile()["b"].interval() == pytest.approx((0, (0.098857 + 0.239046) ** 2), abs=2e-4)


@pytest.mark.parametrize(
    ("shift", "offset", "unit", "bounds"),
    [
        (0, 0, 1, None),
        (1.7e9, 0, 1, None),
        (0, 1e9, 1, None),
        (0, 0, 1e-12, (-10, 10)),
        (0, 0, 1e30, None),
    ],
)
def test_a_line_s_posterior_is_student_s_in_any_units(shift, offset, unit, bounds):
    limits = bounds and dict.fromkeys("ab", bounds)
    fit = ulam.fit(line, X + shift, (Y + offset) * unit, bounds=limits, rng=1)
    posterior, exact = fit.posterior(ess=20_000), stats.t(4, 1.977143, 0.039795)
    assert np.array(posterior["b"].interval()) / unit == pytest.approx(
        exact.interval(0.6827), abs=0.003
    )
    assert np.array(fit.profile()["b"].interval()) / unit == pytest.approx(
        exact.interval(0.6827), abs=1e-5
    )
    noise = np.sqrt(fit.chi2 / stats.chi2(4).median())
    assert posterior["sigma"].median == pytest.approx(noise, rel=0.02)
    for result, tolerance in (
        (fit, 1e-5),
        (posterior, 0.06),
        (fit.bootstrap(scheme="parametric"), 0.05),
    ):
        low, high = result.predict(shift + 2.5).interval()
        assert (high - low) / 2 / unit == pytest.approx(1.14172 * 0.067964, rel=tolerance + 1e-4)
    assert not posterior.notes


@pytest.mark.parametrize("prior", ["2.5 +- 0.1", stats.norm(2.5, 0.1)])
def test_a_normal_prior_combines_as_it_should(prior):
    posterior = ulam.fit(line, X, Y, sigma=1).posterior({"b": prior}, rng=1)["b"]
    weights = np.array([0.239046, 0.1]) ** -2
    assert posterior.value == pytest.approx(
        weights @ [1.977143, 2.5] / weights.sum(), abs=4 * posterior.mc_error
    )
    assert posterior.error == pytest.approx(weights.sum() ** -0.5, rel=0.05)


def test_a_joint_prior_may_be_an_earlier_fit():
    first = ulam.fit(line, X[::2], Y[::2], sigma=1)
    prior = {("a", "b"): ulam.MultivariateNormal(first.values, first.covariance)}
    posterior = ulam.fit(line, X[1::2], Y[1::2], sigma=1).posterior(prior, rng=1)
    whole = ulam.fit(line, X, Y, sigma=1)
    assert (np.abs(posterior.values - whole.values) < 0.07 * whole.errors).all()
    assert posterior.errors == pytest.approx(whole.errors, rel=0.05)


@pytest.mark.parametrize("ends", [(2.0, 9.0), (5.0, 6.0), (1.9, 1.9001)])
def test_a_uniform_prior_truncates_even_far_from_the_fit(ends):
    posterior = ulam.fit(line, X, Y, sigma=1).posterior({"b": ulam.Uniform(*ends)}, rng=1)
    exact = stats.truncnorm(*(np.array(ends) - 1.977143) / 0.239046, 1.977143, 0.239046)
    assert posterior["b"].value == pytest.approx(exact.mean(), abs=4 * posterior["b"].mc_error)
    assert not posterior.problems


@pytest.mark.parametrize("compile", [True, False])
def test_a_curved_posterior_agrees_with_quadrature(compile):
    fit = ulam.fit(
        decay, T, SIGNAL, sigma=0.2, fixed={"c": 1}, derive={"r": "1/tau"}, compile=compile
    )
    posterior = fit.posterior({"tau": "uniform(0, 10)"}, ess=1000, rng=1)
    a, tau = np.meshgrid(np.linspace(2, 4.5, 200), np.linspace(1, 4, 200))
    chi2 = np.sum((SIGNAL - decay(T, a[..., None], tau[..., None], 1)) ** 2, axis=-1) / 0.04
    for name, values in {"a": a, "tau": tau, "r": 1 / tau}.items():
        exact = np.average(values, weights=np.exp(-chi2 / 2))
        assert posterior[name].value == pytest.approx(exact, abs=4 * posterior[name].mc_error)
    assert (posterior["c"].error, posterior.problems) == (0, [])


def test_a_width_s_other_sign_is_no_second_mode():
    x = np.linspace(-4, 4, 30)
    y = np.exp(-(x**2) / 2) + np.random.default_rng(1).normal(0, 0.1, 30)
    posterior = ulam.fit("y ~ a*exp(-(x - m)^2/(2*w^2))", x, y, rng=1).posterior()
    assert posterior["w"].value == pytest.approx(1, abs=0.2)
    assert not posterior.problems


def test_a_prior_moves_the_predicted_curve_and_its_residuals():
    posterior = ulam.fit(line, X, Y).posterior({"b": "3 +- 0.001"}, rng=1)
    prediction, shifted = posterior.predict(X), Y - 3 * X
    assert prediction.values == pytest.approx(shifted.mean() + 3 * X, abs=0.08)
    assert prediction.noise == pytest.approx(np.full(6, shifted.std(ddof=1)), rel=0.05)
    residuals = posterior.plot_fit().axes[1].lines[-1].get_ydata()
    assert residuals == pytest.approx(Y - prediction.values, abs=1e-3)
    assert "disagrees with the data, which alone give 1.977 ± 0.040" in posterior.notes[-1]


def test_priors_put_the_posterior_first():
    result = ulam.fit(line, X, Y, sigma=1).compare(
        priors={"b": "2.5 +- 0.1"}, n_resamples=99, rng=1
    )
    assert result.recommended == "posterior"
    assert result["b"].error < 0.1


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"B": "1 +- 1"}, "Did you mean 'b'"),
        ({"sigma": "1 +- 1"}, "only a and b"),
        ({"b": 2}, "use fixed="),
        ({"b": "poisson(3)"}, "must have a density"),
        ({("a", "b"): "1 +- 1"}, "must have 2"),
        ({"a": "uniform(-9, -8)"}, "outside"),
        ([1, 2], "must be a dict"),
    ],
)
def test_bad_priors_are_refused(priors, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.fit(line, X, Y, sigma=1, bounds={"a": (0, None)}).posterior(priors)


def test_a_checkpoint_tells_scipy_s_priors_apart(tmp_path):
    fit, options = ulam.fit(line, X, Y, sigma=1), {"ess": 100, "checkpoint": tmp_path / "run.ulam"}
    first, again = (fit.posterior({"b": stats.norm(2, 1)}, **options) for _ in range(2))
    assert first["b"].value == again["b"].value
    with pytest.raises(ulam.InputError, match="priors"):
        fit.posterior({"b": stats.norm(3, 1)}, **options)


def test_a_comparison_says_whose_each_note_is():
    result = ulam.fit(line, X[:4], Y[:4]).compare(rng=1)
    assert [note[:10] for note in result.notes if "dropped" in note] == ["For pairs:"]


def test_a_product_of_two_zeros_has_both_its_limits():
    t = np.arange(8) * np.pi / 4
    fit = ulam.fit("y ~ a*sin(x) + b*cos(x)", t, np.sin(2 * t), sigma=1, derive={"ab": "a*b"})
    assert fit.profile()["ab"].interval() == pytest.approx((-0.125, 0.125), rel=0.01)


def test_a_derived_profile_on_a_bound_is_the_same_with_timestamps():
    near, far = (
        ulam.fit(line, X + t, Y, sigma=1, bounds={"b": (2.1, None)}, derive={"q": f"a + b*{t}"})
        for t in (0, 1e11)
    )
    assert far.profile()["q"].interval() == pytest.approx(near.profile()["q"].interval(), abs=3e-3)


def test_two_degrees_of_freedom_leave_the_posterior_no_variance():
    posterior = ulam.fit(line, X[:4], Y[:4]).posterior(rng=1)
    assert [problem.code for problem in posterior.problems] == ["heavy-tails"]
