"""A loaded result is the one that was saved."""

import dataclasses
import datetime
import functools
import json
import warnings

import numpy as np
import pytest
from command import ulam as command
from fixtures.saved import EXAMPLES, TABLE, current_folder, example, figures
from matplotlib import pyplot

import ulam

example = functools.cache(example)
each_kind = pytest.mark.parametrize("name", EXAMPLES)


@pytest.fixture
def reloaded(tmp_path):
    def reload(result):
        result.save(tmp_path / "run.ulam")
        return ulam.load(tmp_path / "run.ulam")

    return reload


def drawn(figure):
    """The numbers and words of a figure."""
    found = [
        [
            panel.get_title(),
            *(line.get_xydata() for line in panel.lines),
            *(patch.get_extents().get_points() for patch in panel.patches),
            panel.dataLim.get_points(),
        ]
        for panel in figure.axes
    ]
    pyplot.close(figure)
    return found


@each_kind
def test_it_prints_and_reports_the_same(name, reloaded, tmp_path):
    loaded = reloaded(result := example(name))
    assert (str(loaded), figures(loaded)) == (str(result), figures(result))
    for level in (0.01, 0.999):
        assert [e.interval(level) for e in loaded] == [e.interval(level) for e in result]
    loaded.save(tmp_path / "again.ulam")
    assert (tmp_path / "again.ulam").read_bytes() == (tmp_path / "run.ulam").read_bytes()


@each_kind
def test_it_plots_the_same(name, reloaded):
    np.testing.assert_equal(drawn(reloaded(example(name)).plot()), drawn(example(name).plot()))


@each_kind
def test_it_propagates_the_same(name, reloaded):
    def through(result):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ulam.UnreliableResultWarning)
            formula = f"`{result.names[0]}` * `{result.names[-1]}`"
            return ulam.propagate(formula, result, n=500, rng=1).to_dict()

    assert through(reloaded(example(name))) == through(example(name))


def test_methods_of_each_kind_still_answer(reloaded):
    for name, ask in [
        ("propagation", lambda r: (r[1].interval(0.8, shortest=True), r[0].mc_errors(), r.draws)),
        ("integral", lambda r: (r.points_needed(rtol=1e-6), r.history.errors)),
        ("samples", lambda r: r.series),
        ("comparison", lambda r: r.methods["jackknife"].pseudo_values),
        ("estimated-chain", lambda r: (r.simulate(50, rng=1), r.hitting_times(("wet", 1)))),
        ("estimated-chain", lambda r: (r.states, r.transition("dry", "dry").interval(0.9))),
    ]:
        np.testing.assert_equal(ask(reloaded(example(name))), ask(example(name)))


@pytest.mark.parametrize("interval", ["auto", "percentile", "basic", "bca", "studentized"])
def test_any_bootstrap_interval(interval, reloaded):
    statistics = ["mean(t)", "std(t)"] + ["median(t)"] * (interval != "studentized")
    result = ulam.bootstrap(TABLE, statistics, n_resamples=199, interval=interval, rng=1)
    assert figures(reloaded(result)) == figures(result)


@pytest.mark.parametrize(
    "states", [None, [3, None], [datetime.date(2020, 1, 1), (b"x", 2)], ["$type", "\udc80\n"]]
)
def test_states_are_found_by_the_names_that_they_had(states, reloaded):
    chain = ulam.MarkovChain.estimate(counts=[[9, 8], [7, 6]], states=states, n_draws=9, rng=1)
    loaded = reloaded(chain)
    assert [loaded.index(state) for state in chain.states] == [0, 1]
    assert str(loaded) == str(chain)


@pytest.mark.parametrize(
    "matrix",
    [
        [[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
        np.roll(np.eye(501), 1, axis=1),
    ],
    ids=["absorbing", "two classes", "large"],
)
def test_a_saved_summary_draws_the_chains_own_plot(matrix, reloaded):
    chain = ulam.MarkovChain(matrix, orientation="rows")
    np.testing.assert_equal(drawn(reloaded(chain.summary()).plot()), drawn(chain.plot()))


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    (path := tmp_path / "run.ulam").write_text("old")
    result = example("jackknife")
    own_rule = dataclasses.replace(result[0], interval_rule=lambda level: (0.0, 1.0))
    for change in ({"estimates": [own_rule]}, {"notes": [1]}):
        with pytest.raises(ulam.InputError, match="cannot be saved"):
            dataclasses.replace(result, **change).save(path)
    assert path.read_text() == "old"


def test_show(tmp_path):
    path = current_folder() / "integral.ulam"
    result, run = ulam.load(path), command("show", path, "--plot", tmp_path / "plot.png")
    assert (run.exit_code, run.stdout) == (0, f"{result}\n")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(command("show", path, "--json").stdout) == result.to_dict()
    assert command("show", current_folder() / "intervals.ulam").exit_code == 3
    missing = command("show", tmp_path / "none.ulam")
    assert (missing.exit_code, "Cannot read" in missing.stderr) == (2, True)
