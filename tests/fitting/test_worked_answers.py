import nist
import numpy as np
import pytest
from samples import HUBBLE, HUBBLE_MODEL, PAIRS, codes

import ulam

pytestmark = pytest.mark.filterwarnings("ignore:Neighbouring residuals")

LINEAR = "Norris Pontius NoInt1 NoInt2 Filip Longley Wampler1 Wampler2 Wampler3 Wampler4 Wampler5"
NONLINEAR = (
    "Bennett5 BoxBOD Chwirut1 Chwirut2 DanWood ENSO Eckerle4 Gauss1 Gauss2 Gauss3 Hahn1 Kirby2 "
    "Lanczos1 Lanczos2 Lanczos3 MGH09 MGH10 MGH17 Misra1a Misra1b Misra1c Misra1d Nelson Rat42 "
    "Rat43 Roszman1 Thurber"
)


def test_hubble():
    fit = ulam.fit(HUBBLE_MODEL, HUBBLE)
    assert fit.values == pytest.approx([0.548404, 0.196669], abs=1e-6)
    assert fit.errors == pytest.approx([0.132377, 0.008444], abs=1e-6)

    jackknife = fit.jackknife()
    assert [e.bias_corrected for e in jackknife] == pytest.approx([0.515307, 0.198638], abs=1e-6)
    assert jackknife.errors == pytest.approx([0.133011, 0.007687], abs=1e-6)
    assert jackknife.pseudo_values.mean(axis=0) == pytest.approx([0.515307, 0.198638], abs=1e-6)

    a, b = fit.bootstrap(2_000_000, rng=1, **PAIRS)
    assert (a.median, *a.interval()) == pytest.approx((0.5383, 0.4504, 0.6987), abs=1.5e-3)
    assert (b.median, *b.interval()) == pytest.approx((0.19731, 0.18794, 0.20225), abs=1e-4)
    assert a.value == jackknife["a"].value == fit["a"].value


def test_pressure_ratio_with_its_error_bars(reference_data):
    with pytest.warns(ulam.UnreliableResultWarning, match="don't explain the scatter.*compare"):
        fit = ulam.fit("ratio ~ a + b*radius", reference_data / "pressure_ratio.csv", sigma="error")
    assert (fit["a"].value, fit["a"].error) == pytest.approx((0.905, 0.038), abs=5e-4)
    assert (round(fit.chi2, 1), fit.dof, codes(fit)) == (101.8, 23, ["poor-fit"])
    assert fit.jackknife()["a"].error == pytest.approx(0.159, abs=5e-4)
    a = fit.bootstrap(400_000, rng=1, **PAIRS)["a"]
    assert (a.median, *a.interval()) == pytest.approx((0.917, 0.796, 1.063), abs=3e-3)

    comparison = fit.compare(rng=1)
    assert comparison.recommended != "covariance"
    assert comparison["a"].error > 0.1
    assert not comparison.problems
    assert any("don't explain the scatter" in note for note in comparison.notes)


def test_pressure_ratio_without_them(reference_data):
    a = ulam.fit("ratio ~ a + b*radius", reference_data / "pressure_ratio.csv").jackknife()["a"]
    assert (a.value, a.bias_corrected, a.error) == pytest.approx((1.1243, 1.1188, 0.0783), abs=5e-5)


def certified_digits(folder, kind, name, start=None, **options):
    problem = nist.problems(folder, kind)[name]
    p0 = start and dict(zip(problem["parameters"], problem[start], strict=True))
    fit = ulam.fit(nist.formula(problem), nist.columns(folder, problem), p0=p0, **options)
    values, errors = np.array([(fit[n].value, fit[n].error) for n in problem["parameters"]]).T
    return (
        nist.digits(values, problem["certified_values"]),
        nist.digits(errors, problem["certified_sd"]),
    )


@pytest.mark.parametrize("name", LINEAR.split())
def test_nist_linear(reference_data, name):
    wanted = 5 if name == "Wampler5" else 6
    assert min(certified_digits(reference_data, "linear", name)) >= wanted


@pytest.mark.parametrize("compile", [True, False], ids=["traced", "opaque"])
@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", NONLINEAR.split())
def test_nist_nonlinear(reference_data, name, start, compile):
    values, errors = certified_digits(reference_data, "nonlinear", name, start, compile=compile)
    assert values >= 6
    # Lanczos1's residuals are rounding errors.
    assert errors >= (2 if name == "Lanczos1" else 4)
