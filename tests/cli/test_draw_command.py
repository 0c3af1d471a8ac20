import numpy as np
import pytest
from command import as_json, ulam

from ulam import draw


@pytest.mark.parametrize("text", ["normal(1, 2)", "poisson(3)", "-5+-1", "density(x^2, 0, 3)"])
def test_it_prints_the_librarys_draws_in_full(text):
    run = ulam("draw", text, "-n", "1e2", "--seed", 1, "--workers", 1)
    assert run.stdout.split() == list(map(str, draw(text, 100, rng=1).tolist()))


def test_the_seed_goes_to_standard_error_and_repeats_the_run():
    run = ulam("draw", "multivariate_normal([0, 1], [[1, 0], [0, 4]])", "-n3")
    seed = run.stderr.split()[-1].rstrip(".")
    again = ulam("draw", "multivariate_normal([0, 1], [[1, 0], [0, 4]])", "-n3", "--seed", seed)
    assert again.stdout == run.stdout
    assert np.loadtxt(run.stdout.splitlines(), delimiter=",").shape == (3, 2)


def test_json_and_plot(tmp_path):
    plot = tmp_path / "draws.png"
    result = as_json("draw", "uniform(0, 1)", "--level", 0.9, "--seed", 1, "--plot", plot)
    summary = result["estimates"]["x"]
    assert summary["value"] == pytest.approx(np.mean(result["draws"]))
    assert (summary["low"], summary["high"]) == pytest.approx((0.05, 0.95), abs=0.04)
    assert plot.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments", [["normal(0, -1)"], ["what"], ["1+-1", "-n", "0.5"], ["1+-1", "-n1", "--summary"]]
)
def test_bad_input(arguments):
    run = ulam("draw", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")


def test_the_summary_says_when_there_is_no_mean():
    assert "no finite mean" in ulam("draw", "t(1)", "--summary", "--seed", 1).stdout
