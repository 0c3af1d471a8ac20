import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pages import compiled

import ulam
from ulam.results.digits import Digits, pieces
from ulam.results.latex import escape, typeset
from ulam.statistics.intervals import Student

TABLE = {"x": range(6), "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9]}


def result_named(names, **fields):
    estimates = [ulam.Estimate(name, 1.0, 0.5, Student(1.0, 0.5, math.inf)) for name in names]
    shared = {"factor": np.eye(len(names)) / 2, "level": 0.6827, "n": 9, "method": "By hand."}
    return ulam.Result(estimates=estimates, heading=["Heading"], **shared, **fields)


@pytest.mark.parametrize(
    ("cell", "latex"),
    [
        ("-0.55 ± 0.13", r"$-0.55 \pm 0.13$"),
        ("0.90 +0.15 -0.11", "$0.90^{+0.15}_{-0.11}$"),
        ("(6.626 ± 0.012)e-34", r"$(6.626 \pm 0.012) \times 10^{-34}$"),
        ("(5.97 +0.30 -0.11)e24", r"$(5.97^{+0.30}_{-0.11}) \times 10^{24}$"),
        ("-inf to 2e-09", r"$-\infty$ to $2 \times 10^{-9}$"),
        ("1.0 +inf -0.5 (sd 3.0)", r"$1.0^{+\infty}_{-0.5}$ (sd $3.0$)"),
        ("no finite mean in 1,000", "no finite mean in 1,000"),
    ],
)
def test_numbers(cell, latex):
    assert typeset(cell) == latex


@given(st.floats(-1e3, 1e3), *[st.floats(1e-3, 1e3)] * 2, st.integers(-280, 280))
def test_every_measurement_is_found_whole(value, up, down, exponent):
    value, up, down = (number * 10.0**exponent for number in (value, up, down))
    digits = Digits.following(value, up, (value - down, value + up))
    (before, parts), (after, _) = pieces(digits.measurement())
    assert before == after == ""
    assert float(f"{parts['value']}e{parts['exponent'] or 0}") == float(digits.number(value))


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("half_life", r"half\_life"),
        ("Δτ₁", r"$\Delta$$\tau$\textsubscript{1}"),
        ("µm²", r"$\mu$m\textsuperscript{2}"),
        ("Å β̂", r"\r{A} $\hat{\beta}$"),
        ("温", "{[U+6E29]}"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
    ],
)
def test_names(name, latex):
    assert escape(name) == latex


def test_a_fit_keeps_its_digits_its_problem_and_its_caption():
    with pytest.warns(ulam.UnreliableResultWarning):
        fit = ulam.fit("y ~ a + b*x", TABLE, sigma=0.01)
    latex = fit.to_latex(caption=r"The $\beta$ run.", label="tab:run")
    assert r"b & $1.9771 \pm 0.0024$ & $1.9748$ to $1.9795$ \\" in latex
    assert "\\caption{The $\\beta$ run.}\\label{tab:run}" in latex
    assert "\n\\textbf{Problem (poor-fit):}" in latex


def test_a_name_that_looks_like_a_number_is_not_typeset_as_one():
    assert "\n1e5 & " in result_named(["1e5"]).to_latex()


def test_every_character_compiles_and_no_row_of_a_long_table_is_lost(tmp_path):
    alphabet = [*range(0x250), *range(0x300, 0x460), *range(0x1D00, 0x2300), 0x6E29, 0x1D6FC]
    rng = np.random.default_rng(0)
    names = ["".join(map(chr, part)) for part in np.array_split(rng.permutation(alphabet), 500)]
    problem = ulam.Problem("odd", "100% of it_is #odd.", "Mend it.")
    result = result_named(["[red]", "*", *names], problems=[problem])
    text, log = compiled(result.to_latex(), tmp_path)
    assert text.count("0.50 to 1.50") == 502
    assert "[red]" in text
    assert "100% of it" in text
    assert "Float too large" not in log


def test_a_comparison_fits_the_page(tmp_path):
    table = {"x": TABLE["x"], "y": np.array(TABLE["y"]) * 1e-30}
    text, log = compiled(ulam.fit("y ~ α + β*x", table).compare(rng=1).to_latex(), tmp_path)
    assert "Recommended:" in text
    assert "Overfull" not in log
