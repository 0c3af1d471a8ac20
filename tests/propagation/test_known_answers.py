"""The worked examples of JCGM 101:2008, and error bars against exact answers."""

import json
import math

import numpy as np
import pytest
from checkers import assert_rate
from scipy import stats

import ulam


@pytest.fixture(scope="module")
def examples(reference_data):
    return json.loads((reference_data / "propagation/jcgm101.json").read_text())["examples"]


def run(example):
    inputs = {
        name: f"{spec['dist']}({', '.join(f'{k}={v}' for k, v in spec.items() if k != 'dist')})"
        for name, spec in example["inputs"].items()
    }
    return ulam.propagate(example["model"], inputs, n=10**7, level=example["coverage"], rng=1)


def tolerance(u, digits=2):
    """Half a unit in the last significant digit of the uncertainty (JCGM 101, 7.9.2)."""
    return 0.5 * 10.0 ** (math.floor(math.log10(u)) - digits + 1)


@pytest.mark.parametrize("name", ["additive_normal", "additive_uniform", "additive_dominant"])
def test_additive_models(examples, name):
    result, exact = run(examples[name]), examples[name]["computed"]
    found = [result.value, result.error, *result.interval()]
    errors = np.array([*result[0].mc_errors().values()])
    assert (abs(found - np.array([0, exact["u"], *exact["symmetric_interval"]])) < 5 * errors).all()
    published = examples[name]["published"]
    assert found[1:] == pytest.approx(
        [published["u"], *published["symmetric_interval"]], abs=tolerance(exact["u"])
    )
    assert bool(result.notes) == ("first_order_interval" in published)
    if result.notes:
        assert result.linear.interval() == pytest.approx(
            published["first_order_interval"], abs=0.05
        )


def test_mass_calibration(examples):
    result, published = run(examples["mass_calibration"]), examples["mass_calibration"]["published"]
    first_order = published["first_order"]
    assert (result.linear.error, *result.linear.interval()) == pytest.approx(
        (first_order["u"], *first_order["interval"]), abs=1e-4
    )
    assert (result.value, result.error) == pytest.approx((1.234, 0.0755), abs=tolerance(0.075))
    shortest = published["monte_carlo_shortest_interval"]
    assert result.interval(shortest=True) == pytest.approx(shortest, abs=tolerance(0.075, 1))
    assert "Linear propagation fails" in result.notes[0]
    # The slopes in the densities vanish, yet their product gives half of the variance.
    assert result.shares["rho_a"] + result.shares["rho_W"] == pytest.approx(0.49, abs=0.03)


def test_gauge_block(examples):
    result, published = run(examples["gauge_block"]), examples["gauge_block"]["published"]
    for ours, theirs in ((result, "monte_carlo"), (result.linear, "first_order")):
        expected = published[theirs]["y"], published[theirs]["u"]
        assert (ours.value, ours.error) == pytest.approx(expected, abs=tolerance(36))
    # The published ends are rounded, and come from 10⁶ draws.
    shortest = published["monte_carlo"]["shortest_interval"]
    assert result.interval(shortest=True) == pytest.approx(shortest, abs=1)
    assert not result.problems


def test_comparison_loss(examples):
    example = examples["comparison_loss"]
    for case in example["cases"]:
        inputs = {"X1": ulam.Normal(case["x1"], 0.005), "X2": "0 +- 0.005"}
        correlation, exact = {("X1", "X2"): case["r"]}, case["computed"]
        result = ulam.propagate(example["model"], inputs, correlation=correlation, n=10**7, rng=1)
        allowed = tolerance(exact["u"])
        assert (result.value, result.error) == pytest.approx((exact["y"], exact["u"]), abs=allowed)
        if "shortest_interval" in exact:
            found = result.interval(0.95, shortest=True)
            assert found == pytest.approx(exact["shortest_interval"], abs=allowed)


EXACT = {
    "a + b": ({"a": "1 +- 3", "b": "0 +- 4"}, stats.norm(1, 5)),
    "exp(a)": ({"a": "0 +- 0.5"}, stats.lognorm(0.5)),
    "a^2": ({"a": "0 +- 1"}, stats.chi2(1)),
}


def assert_errors_cover(formula, seeds, n):
    inputs, law = EXACT[formula]
    exact, scores = [law.mean(), law.std(), *law.interval(0.95)], []
    for seed in range(seeds):
        output = ulam.propagate(formula, inputs, n=n, level=0.95, rng=seed)[0]
        found = np.array([output.value, output.error, *output.interval()])
        scores.append(abs(found - exact) / [*output.mc_errors().values()])
    for column in np.transpose(scores):
        assert_rate(column < 1, 0.6827)
        assert_rate(column < 1.96, 0.94, 0.955)


def test_monte_carlo_errors_cover():
    assert_errors_cover("exp(a)", 300, 10_000)


@pytest.mark.slow
@pytest.mark.parametrize("formula", EXACT)
def test_monte_carlo_errors_cover_over_merged_blocks(formula):
    assert_errors_cover(formula, 1500, 200_000)


@pytest.mark.parametrize("seeds", [40, pytest.param(600, marks=pytest.mark.slow)])
def test_stable_digits_are_right(seeds):
    inputs, law = {"a": "0 +- 0.2"}, stats.lognorm(0.2)
    exact, errors = [law.mean(), law.std(), *law.interval(0.6827)], []
    for seed in range(seeds):
        result = ulam.propagate("exp(a)", inputs, digits=3, rng=seed)
        errors.append(abs(np.array([result.value, result.error, *result.interval()]) - exact))
        assert result.n < 5 * 10**6
    for column in np.transpose(errors):
        assert_rate(column < 0.0005, 0.95, 1)


@pytest.mark.slow
def test_a_billion_draws_in_bounded_memory():
    from benchmarks.speed.races import peak_megabytes

    script = """
import ulam
result = ulam.propagate("a + b", {"a": "0 +- 3", "b": "0 +- 4"}, n=10**9, rng=1)
for level in (0.1, 0.6827, 0.95, 0.9999, 0.999999):
    exact, errors = result.linear.interval(level), result[0].mc_errors(level)
    for end, found, true in zip(("low", "high"), result.interval(level), exact):
        assert abs(found - true) < 5 * errors[end], (level, found, true)
"""
    assert peak_megabytes(script) < 400
