import pytest
from command import as_json, ulam

RATIO = ["F/p^2", "F=5+-0.5", "p=1+-0.05"]


def test_correlated_inputs(tmp_path):
    options = ["--correlation", "F,p=0.8", "--seed", 1, "--level", 0.95, "--workers", 1]
    result = as_json("propagate", *RATIO, *options, "--plot", tmp_path / "y.svg")
    output = result["estimates"]["F/p^2"]
    assert output["linear"]["error"] == pytest.approx(0.1**0.5)
    assert output["error"] == pytest.approx(0.32, abs=0.005)
    assert output["shares"] == {"F, p": 1}
    assert (result["n"], result["seed"], result["level"]) == (10**6, 1, 0.95)
    assert "95% interval" in (tmp_path / "y.svg").read_text()


def test_formulas_are_told_from_inputs():
    arguments = ["-V*I", "R = V/I", "V=uniform(4, 6)", "I=2*pi", "t=t(3)"]
    result = as_json("propagate", *arguments, "-n", "1e3")
    assert list(result["estimates"]) == ["-V*I", "R"]


def test_digits():
    assert "for 3 stable digits" in ulam("propagate", *RATIO, "--digits", 3).stdout


def test_a_problem_sets_the_exit_status():
    assert ulam("propagate", "1/x", "x=1+-1", "--seed", 1).exit_code == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (RATIO[:2], "'p', which is never defined"),
        (RATIO[:1], "Give the inputs"),
        ([*RATIO, "F=1"], "twice"),
        ([*RATIO, "--correlation", "F=1"], "F,p=0.8"),
        (["x", "x=5+--1"], "not negative"),
        (["2*x", "x=5", "+-", "0.5"], "split at a space"),
        (["2*x", "x=5±", "0.5"], "split at a space"),
        (["R=V/I", "P=R*I^2", "V=5+-1", "I=2"], "uses the output R"),
    ],
)
def test_bad_input(arguments, message):
    run = ulam("propagate", *arguments)
    assert run.exit_code == 2
    assert message in run.stderr
