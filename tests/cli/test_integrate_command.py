import math

import pytest
from command import as_json, ulam


def test_an_integral_with_a_leading_minus_and_nested_limits():
    result = as_json("integrate", "-exp(-y)", "x=0:pi/2", "y=max(x, 0):inf", "--rtol", "1e-5")
    found = result["estimates"]["integral"]
    assert found["value"] == pytest.approx(math.expm1(-math.pi / 2), abs=8 * found["error"])
    assert found["error"] == found["mc_error"] < 1e-5


def test_darts_with_a_plot(tmp_path):
    command = "volume", "x^2 + y^2 < 1", "x=-1:1", "y=-1:1", "-n", "1e3", "--method", "darts"
    result = as_json(*command, "--seed", 1, "--plot", tmp_path / "darts.png")
    assert (result["n"], result["estimates"]["volume"]["value"]) == (1000, result["hits"] / 250)
    assert (tmp_path / "darts.png").read_bytes().startswith(b"\x89PNG")


def test_a_divergent_integral_has_status_3():
    assert ulam("integrate", "1/x", "x=0:1", "-n", "100000", "--seed", 1).exit_code == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log(x)", "x=-1:1"], "NaN at x = -"),
        (["x", "x=0:top"], "'top'"),
        (["x*y", "x=0:1"], "'y'"),
        (["x", "x=0:y", "y=0:x"], "circle"),
        (["x", "x=0"], "LOW:HIGH"),
        (["x", "0:1"], "x=0:1"),
        (["x", "x=0:1", "-n", "many"], "not a number"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message):
    run = ulam("integrate", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    (line,) = run.stderr.splitlines()
    assert message in line
