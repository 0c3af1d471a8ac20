"""What `ulam.sample` and `ulam sample` accept, refuse and hand back."""

import math

import command
import numpy as np
import pytest
from matplotlib import pyplot

import ulam

NORMAL = "-x^2/2 - y^2"


class Mistake(Exception):
    pass


@pytest.mark.parametrize("calls_allowed", [0, 30, 2000])
def test_an_exception_arrives_as_itself_with_the_point(calls_allowed):
    seen = []

    def density(x):
        seen.append(float(x[0]))
        if len(seen) > calls_allowed:
            raise Mistake(seen[-1])
        return -((seen[-1] - 5) ** 2)

    with pytest.raises(Mistake) as caught:
        ulam.sample(density, [4.0], names=["mass"], bounds=[(1, None)], compile=False, rng=1)
    note = " ".join(caught.value.__notes__)
    shown = float(note.split("mass = ")[1].split()[0].rstrip(".,"))
    assert shown == pytest.approx(caught.value.args[0], rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a start"),
        ({"start": [0]}, "'y', which is not defined"),
        ({"start": [0, 0, 0], "bounds": [(-1, 1)] * 2}, "3 values in start"),
        ({"start": [0], "names": ["x", "y"]}, "start needs a number"),
        ({"start": [0, 2], "bounds": [(-1, 1)] * 2}, "y = 2 lies outside"),
        ({"start": [0, math.nan]}, "y = nan"),
        ({"start": [0, math.inf]}, "y = inf"),
        ({"start": ["a", 0]}, "must hold numbers"),
        ({"bounds": [(1, -1)] * 2}, "no room"),
        ({"start": {"x": 0, "y": 0}, "bounds": {"z": (0, 1)}}, "bounds has 'z'"),
        ({"start": [0, 0], "method": "nuts"}, "method must be"),
        ({"start": [0, 0], "chains": 0}, "chains must be"),
        ({"start": [0, 0], "observe": {"x": "2*x"}}, "name of its own"),
        ({"start": [0, 0], "method": "hmc", "compile": False}, "traced"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.sample(NORMAL, **options)


@pytest.mark.parametrize("method", ["auto", "metropolis", "hmc"])
def test_the_same_bits_for_any_workers(method):
    def draws(workers, seed=1):
        options = {"method": method, "chains": 20, "draws": 3000}
        return ulam.sample(NORMAL, [0, 0], rng=seed, workers=workers, **options).draws

    alone = draws(1)
    assert alone.shape == (20, 3000, 2)
    assert np.array_equal(alone, draws(3))
    assert not np.array_equal(alone, draws(1, seed=2))


def test_the_run_goes_on_until_the_effective_size_is_met():
    run = ulam.sample(NORMAL, [0, 0], ess=20_000, rng=1)
    assert 20_000 <= min(*run.ess, *run.ess_tail) < 40_000


@pytest.mark.parametrize(
    ("density", "options", "chains"),
    [
        ("-(x - m)^2/2", {"start": [0], "args": {"m": 3}, "observe": {"gap": "x - m"}}, 16),
        (lambda x, m: -((x - m) ** 2) / 2, {"start": 0, "args": (3,)}, 16),
        (lambda x: -(math.fabs(x[0] - 3) ** 2) / 2, {"start": [0], "compile": False}, 4),
        (lambda x: -((x[0] - 3) ** 2) / 2, {"start": [0], "vectorized": True}, 16),
    ],
    ids=["formula", "scalar", "opaque", "vectorized"],
)
def test_forms_of_density(density, options, chains):
    run = ulam.sample(density, rng=1, **options)
    assert run[0].value == pytest.approx(3, abs=5 * run[0].mc_error)
    assert len(run.draws) == chains


@pytest.mark.parametrize(("size", "formula"), [(2, "x + y"), (4, "x1 + x2")])
def test_default_names_serve_in_formulas(size, formula):
    run = ulam.sample(lambda p: -np.sum((p - 1) ** 2), [0] * size, observe={"s": formula}, rng=1)
    assert np.array_equal(run.series["s"], run.draws[..., 0] + run.draws[..., 1])
    assert ulam.propagate(formula, run, rng=1).value == pytest.approx(2, abs=0.15)


def test_the_data_hash_covers_args():
    def hashed(*args):
        return ulam.sample(lambda x, *_: -(x**2), 0, args=args, rng=1).data_hash

    y = np.arange(3.0)
    assert hashed() is None
    assert hashed(y, "label") == hashed({"y": y.tolist()}, None)
    assert len({hashed(y), hashed(y + 1), hashed(y, 2), hashed([y, y[:2]]), hashed(y + 1j)}) == 5


@pytest.mark.parametrize(("kind", "panels"), [("corner", 6), ("trace", 3)])
def test_plots(kind, panels):
    figure = ulam.sample(NORMAL, [0, 0], observe={"r": "x + y"}, rng=1).plot(kind)
    figure.canvas.draw()
    assert sum(panel.get_visible() and panel.has_data() for panel in figure.axes) == panels
    pyplot.close(figure)


def test_the_command_gives_what_python_does(tmp_path):
    picture = tmp_path / "corner.png"
    options = "--observe", "r=x + y", "--seed", 1, "--plot", picture
    found = command.as_json("sample", NORMAL, "x=0:inf", "y=1", *options)
    run = ulam.sample(NORMAL, [1, 1], bounds=[(0, None), None], observe={"r": "x + y"}, rng=1)
    assert found["estimates"] == run.to_dict()["estimates"]
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_the_command_runs_a_file(tmp_path):
    model = tmp_path / "model.py"
    model.write_text("def log_density(p):\n    return -((p[0] - 3) ** 2) / 2 - p[1]\n")
    found = command.as_json("sample", f"{model}:log_density", "b=0", "a=0:inf", "--seed", 1)
    for name, mean in {"b": 3, "a": 1}.items():
        estimate = found["estimates"][name]
        assert estimate["value"] == pytest.approx(mean, abs=5 * estimate["mc_error"])
    assert "no function 'other'" in command.ulam("sample", f"{model}:other", "x=0").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["0*x", "x=1"], 3, "improper"),
        (["-x^2", "y=1"], 2, "not defined"),
        (["-x^2", "x"], 2, "x=-5:5"),
        (["absent.py:f", "x=1"], 2, "no file"),
    ],
)
def test_the_command_fails_clearly(arguments, status, text):
    run = command.ulam("sample", *arguments, "--seed", 1)
    assert run.exit_code == status
    assert text in run.output


def test_a_start_for_each_walker_is_not_taken_for_one_long_point():
    with pytest.raises(ulam.InputError, match=r"shape \(8, 2\)"):
        ulam.sample(lambda p: -p @ p, np.ones((8, 2)))
