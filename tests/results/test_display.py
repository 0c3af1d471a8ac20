import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ulam
from ulam.results.digits import Digits

TABLE = {"x": range(6), "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9]}


def written(value, error, up=None, down=None):
    interval = value - (error if down is None else down), value + (error if up is None else up)
    return Digits.following(value, error, interval).measurement()


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.548404, 0.132377), "0.55 ± 0.13"),
        ((1.0, 0.0996), "1.00 ± 0.10"),
        ((-0.001, 0.5), "0.00 ± 0.50"),
        ((12345.6, 321.0), "12350 ± 320"),
        ((6.626e-34, 1.2e-36), "(6.626 ± 0.012)e-34"),
        ((5.97e24, 3e22), "(5.970 ± 0.030)e24"),
        ((1e9 + 1.057, 0.12), "1000000001.06 ± 0.12"),
        ((0.9, 0.13, 0.15, 0.11), "0.90 +0.15 -0.11"),
        ((0.9, 0.13, 0.14, 0.12), "0.90 ± 0.13"),
        ((0.0, 0.25, 0.25, 0.0), "0.00 +0.25 -0.00"),
        ((5.2, 3600.0, 4.5, 4.4), "5.2 +4.5 -4.4"),
        ((5.0, 0.0), "5"),
        ((100.0, 0.0), "100"),
        ((0.1 + 0.2, 0.0), "0.3"),
        ((1.0, math.inf), "1 ± inf"),
    ],
)
def test_the_error_sets_the_digits(numbers, text):
    assert written(*numbers) == text


@given(st.floats(-1e3, 1e3), st.floats(1e-6, 1e3), st.integers(-280, 280))
def test_what_is_written_reads_back_within_a_twentieth_of_the_error(value, error, exponent):
    value, error = value * 10.0**exponent, error * 10.0**exponent
    digits = Digits.following(value, error, (value - error, value + error))
    assert abs(float(digits.number(value)) - value) <= 0.0503 * error


def test_a_fit_as_text():
    assert str(ulam.fit("y ~ a + b*x", TABLE, level=0.95)).splitlines() == [
        "y ~ a + b*x",
        "6 rows. Columns: y, x. Parameters: a, b.",
        "Covariance errors from the scatter; Student's t, 4 dof.",
        "",
        "    value           95% interval",
        "a   1.06 ± 0.12     0.72 to 1.39",
        "b   1.977 ± 0.040   1.867 to 2.088",
    ]


def test_a_name_cannot_drive_the_terminal():
    table = {"x": TABLE["x"], "\x1b[2Jy": TABLE["y"]}
    assert "\x1b" not in str(ulam.fit("`\x1b[2Jy` ~ a + b*x", table))


def test_access_by_name_and_position():
    fit = ulam.fit("y ~ a + b*x", TABLE)
    assert fit["b"] is fit[1] is fit[-1]
    assert "b" in fit
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(fit.errors)
    assert fit.correlation[0, 1] == pytest.approx(-2.5 / math.sqrt(55 / 6))
    with pytest.raises(KeyError, match="a and b"):
        fit["c"]
    with pytest.raises(ulam.InputError, match=r"result\['a'\]\.value"):
        _ = fit.value


def test_a_single_quantity_is_forwarded():
    fit = ulam.fit("y ~ a", {"y": [1.0, 2.0, 6.0]})
    assert (fit.value, fit.error) == pytest.approx((3, math.sqrt(7 / 3)))
    assert fit.interval(0.95) == pytest.approx((3 - 6.5724, 3 + 6.5724), abs=1e-4)


def test_json_is_strict_even_when_chi2_overflows():
    table = {"x": TABLE["x"], "y": np.array(TABLE["y"]) * 1e200}
    text = json.dumps(ulam.fit("y ~ a + b*x", table).compare().to_dict(), allow_nan=False)
    assert json.loads(text)["methods"]["covariance"]["chi2"] is None


def test_problems_warn_once_at_the_users_line():
    with pytest.warns(ulam.UnreliableResultWarning) as caught:
        ulam.fit("y ~ a + b*x", TABLE, sigma=0.01)
    assert [warning.filename for warning in caught] == [__file__]
