import contextlib
import math
import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ulam import InputError
from ulam.functions.formula import Formula
from ulam.functions.vocabulary import FUNCTIONS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2+1", -8),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("x² − 2×x·1e-1 + x⁻¹", 8.4 + 1 / 3),
        ("007 + .5", 7.5),
        ("(x > 0) + (x > 1)", 2),
        ("1 < x <= 3 and not x == 2 or 0", 1),
        ("-(x > 0)", -1),
        ("7 % x + -7 // x", -2),
        ("max(x, 1, 5) + min(x, 4) + clip(x, 0, 1) + abs(-1)", 10),
        ("ln(exp(x)) + log10(100) + acos(-1)/pi", 6),
        ("lambda * in + if", 7),
        ("gamma*gamma(x)", 8),
        ("`t (s)` + µ", 11),
        ("\n x\t+ 1 ", 4),
        ("9^9^9^9", math.inf),
        ("1/0", math.inf),
        ("+".join(["x"] * 900), 2700),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values(text, expected):
    names = {"x": 3.0, "lambda": 2.0, "in": 3.0, "if": 1.0, "gamma": 4.0, "t (s)": 5.0, "μ": 6.0}
    assert Formula(text).evaluate(names) == pytest.approx(expected)


def test_names_come_in_order_and_variables_shadow_constants():
    formula = pickle.loads(pickle.dumps(Formula("b*exp(-x/a) + pi*e + b")))
    assert formula.unknowns(["x"]) == ["b", "a", "e"]
    assert Formula("pi").evaluate({"pi": 3.0}) == 3


def test_a_power_of_e_is_refused_unless_e_is_declared():
    assert Formula("e^x").unknowns(["e"]) == ["x"]
    with pytest.raises(InputError, match="exp"):
        Formula("a*e^(-x)").unknowns(["x"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a + ", "invalid syntax"),
        ("a + (b*x", "character 5.*never closed"),
        ("a + b*x)", "character 8.*unmatched"),
        ("a + 2x", r"character 6.*Write \* to multiply"),
        ("a(1 + x)", r"no function 'a'.*a\*"),
        ("(a)(x)", r"Write \* to multiply|no function 'a'"),
        ("2(x)", r"Write \* to multiply"),
        ("epx(x)", "Did you mean 'exp'"),
        ("exp(x, 2)", "exp takes 1"),
        ("1,5*x", "decimals with a point"),
        ("np.exp(x)", "no attributes"),
        ("x.real", "no attributes"),
        ("__import__('os')", "not allowed"),
        ("__import__(os)", "no function"),
        ("exp(*x)", "not one expression"),
        ("x[0]", "round brackets"),
        ("(" * 10_000 + "x" + ")" * 10_000, "nested"),
        ("-" * 50_000 + "x", "nested"),
        ("x+" * 10**6, "limit"),
        ("x²^3", "second exponent"),
        ("x² ³", "second exponent"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message) as refusal:
        Formula(text)
    assert len(str(refusal.value)) < 300


def test_a_long_name_does_not_swamp_its_refusal():
    with pytest.raises(InputError, match="no function") as refusal:
        Formula("a" * 90_000 + "(x)")
    assert len(str(refusal.value)) < 400


SIGNS = st.sampled_from([*"x1.e+-*/^(),<=` ²⁻\0", "not ", " and "])
CALLS = st.sampled_from([f"{name}(" for name in FUNCTIONS])


@given(st.lists(SIGNS | CALLS, max_size=12).map("".join))
@example("std(x")
@example("x or var(2")
def test_any_text_gives_a_number_or_a_refusal(text):
    with contextlib.suppress(InputError):
        formula = Formula(text + ")" * (text.count("(") - text.count(")")))
        assert isinstance(formula.evaluate(dict.fromkeys(formula.names, np.float64(2))), float)
