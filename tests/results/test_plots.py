import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path
from pages import words_in

import ulam
from ulam.results.drawing import set_scale
from ulam.statistics.intervals import Percentile

NOISE = np.random.default_rng(0).normal(size=(40, 4000))


@pytest.fixture(autouse=True)
def no_figure_left():
    yield
    pyplot.close("all")


def bootstrap_of(**columns):
    estimates = [
        ulam.Estimate(
            name, np.median(x), np.ptp(np.sort(x)[[640, -640]]) / 2, Percentile(np.sort(x))
        )
        for name, x in columns.items()
    ]
    return ulam.Bootstrap(
        estimates=estimates,
        factor=np.eye(len(columns)),
        level=0.6827,
        n=9,
        heading=["Made up."],
        method="",
        scheme="pairs",
        interval_method="",
        replicates=np.column_stack(list(columns.values())),
        n_resamples=4000,
    )


def test_offsets_scales_constants_and_runaways():
    wild = np.where(NOISE[3] > 2, np.where(NOISE[3] > 3, math.inf, 1e200), NOISE[2])
    result = bootstrap_of(t=1e9 + NOISE[0], h=1e-30 * NOISE[1], fixed=np.ones(4000), wild=wild)
    for draw in (result.plot, result.plot_corner):
        words = words_in(draw)
        assert {"t − 1000000000", "h / 10⁻³⁰"} <= {*words}
        (share,) = (float(word[:3]) / 100 for word in words if word.endswith("% off scale"))
        assert share == pytest.approx((NOISE[3] > 2).mean(), abs=0.002)
        assert not any("fixed" in word or "1e" in word for word in words)
    assert np.abs(result.plot().axes[2].get_xlim()).max() < 20


@settings(max_examples=25)
@given(st.floats(-1e12, 1e12), st.floats(0.1, 10), st.integers(-200, 200))
def test_ticks_and_their_label_give_the_true_numbers(centre, span, exponent):
    low, high = (centre - span) * 10.0**exponent, (centre + span) * 10.0**exponent
    axis = Figure().subplots().xaxis
    set_scale(axis, "x", low, high)
    shift, _, power = axis.get_label_text().replace("−", "-").partition(" / 10")
    offset = -float(shift.strip("(x)").replace(" ", "") or 0)
    unit = 10.0 ** int(power.translate(str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")) or 0)
    shown = [float(tick.get_text().replace("−", "-")) for tick in axis.get_ticklabels()]
    assert len(set(shown)) == len(shown) >= 2
    read = np.array(shown) * unit + offset
    assert read == pytest.approx(axis.get_ticklocs(), rel=0, abs=0.01 * (high - low))


def test_contours_hold_their_share_of_a_thin_bent_ridge():
    a, b = NOISE[0], NOISE[0] + 0.01 * (NOISE[1] + NOISE[0] ** 2)
    lines = bootstrap_of(a=a, b=b).plot_corner().axes[-1].collections[-1]
    for path, share in zip(lines.get_paths(), (0.95, 0.6827), strict=True):
        inside = sum(Path(ring).contains_points(np.c_[a, b]) for ring in path.to_polygons()) % 2
        assert inside.mean() == pytest.approx(share, abs=0.01)


def test_many_quantities_are_cut_short_openly_and_can_be_chosen():
    result = bootstrap_of(**{f"p{k}": x for k, x in enumerate(NOISE)})
    assert result.plot().get_suptitle() == "The first 12 of 40 quantities"
    assert result.plot_corner().get_suptitle() == "The first 8 of 40 quantities"
    chosen = result.plot_corner(["p39", "p20"]).axes[-1]
    assert (chosen.get_xlabel(), chosen.get_ylabel()) == ("p39", "p20")


def test_nothing_but_a_constant():
    result = bootstrap_of(c=np.full(4000, 2.5))
    assert "c" in words_in(result.plot_corner)


def test_the_jackknife_points_to_the_row_that_matters():
    x = NOISE[0, :30].copy()
    x[16] = 6
    result = ulam.jackknife(x)
    panel = result.plot().axes[0]
    (mark,) = panel.texts
    assert mark.get_text() == "17"
    assert mark.xy[1] == pytest.approx((np.delete(x, 16).mean() - x.mean()) / result.error)
    clustered = ulam.jackknife(NOISE[0, :60], clusters=np.arange(60) // 3)
    assert clustered.plot().axes[0].get_xlabel() == "group of rows left out"


def test_methods_with_an_extra_quantity_and_an_endless_interval():
    def result(**ends):
        estimates = [ulam.Estimate(n, 1.0, 0.5, lambda _, e=e: e) for n, e in ends.items()]
        shared = {"factor": np.eye(len(ends)), "level": 0.6827, "n": 9, "method": ""}
        return ulam.Result(estimates=estimates, heading=["Made up."], **shared)

    methods = {
        "plain": result(a=(0.5, 1.5)),
        "profile": result(a=(0.4, math.inf)),
        "posterior": result(a=(-1e9, 1.6), noise=(0.5, 1.5)),
    }
    comparison = ulam.Comparison.of(methods, "plain", "Why not.", seed=1, notes=[])
    assert "\nnoise     posterior   1.00 ± 0.50" in str(comparison)
    first, second = comparison.plot().axes
    assert (first.get_xlabel(), second.get_xlabel()) == ("a", "noise")
    assert first.get_xlim() == pytest.approx((0.4, 1.6), abs=0.2)
    arrows = {(line.get_marker(), line.get_ydata()[0]) for line in first.lines}
    assert {arrow for arrow in arrows if arrow[0] in "<>"} == {(">", 1), ("<", 2)}


def test_a_notebook_that_has_shown_a_figure_will_not_show_it_again(monkeypatch):
    figure = ulam.jackknife(NOISE[0, :30]).plot()
    figure._repr_html_()
    assert pyplot.fignum_exists(figure.number)
    monkeypatch.setattr("matplotlib.get_backend", lambda: "inline")
    figure._repr_html_()
    assert not pyplot.fignum_exists(figure.number)
