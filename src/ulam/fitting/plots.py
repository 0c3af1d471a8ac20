"""The figures of a fit: the curve over the data, the rise of χ², and coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from ulam.arrays import Floats
from ulam.fitting.fitted import Fitted
from ulam.fitting.prediction import BORROWED, Prediction, along
from ulam.fitting.profile import Profile, ProfileInterval
from ulam.fitting.x_errors import XErrors
from ulam.results.drawing import BLUE, GREY, ORANGE, grid_of_panels, label, panels, set_scale
from ulam.results.level import percent
from ulam.statistics.intervals import student_multiple

if TYPE_CHECKING:
    from ulam.fitting.coverage import Coverage
    from ulam.fitting.of_fit import OfFit

_POINTS_DRAWN = 5000
_BARS_DRAWN = 300


def draw_fit(result: OfFit) -> Figure:
    fitted, experiment = result.fitted, result.fitted.experiment
    figure, (top, bottom) = panels(2, size=(6.4, 2.5), sharex=True, height_ratios=(3, 1.2))
    tangent, function = fitted.outline
    prediction = along(result, tangent, function, None, result.level)
    name, (x, title) = experiment.curve.only_predictor, _abscissa(fitted)
    places = tangent.x[name] if name else x
    scale = experiment.curve.time_scales.get(name or "")
    shown = scale.to_dates if scale and scale.origin else np.asarray

    order = np.argsort(places)
    # A posterior's curve is not the best fit.
    moved = prediction.values - tangent.values
    moved = moved if tangent.is_own else np.interp(x, places[order], moved[order])
    residuals, order = fitted.residuals - moved, order[:: -(-len(places) // _POINTS_DRAWN)]
    rows, is_smooth = _sample(residuals), bool(name) or not experiment.curve.columns
    down, across = _bars(fitted, rows, name if shown is np.asarray else None)
    for panel, y, baseline in ((top, experiment.y, 0.0), (bottom, residuals, prediction.values)):
        _bands(panel, shown(places[order]), prediction, order, baseline, is_smooth=is_smooth)
        _points(panel, shown(x[rows]), y[rows], (down, across), len(y))

    is_logarithmic = bool(name) and shown is np.asarray and _spans_decades(x)
    if shown is not np.asarray:
        _date_axis(bottom, title)
    elif is_logarithmic:
        bottom.set(xscale="log", xlabel=label(title))
    else:
        set_scale(bottom.xaxis, f"{title} ({scale})" if scale else title, *_padded(x, 0.04), 50)
    # One vast error bar, as on a row meant to count for nothing, must not squash the rest.
    y, reach = experiment.y[rows], np.abs(residuals).max()
    bars = 0.0 if down is None else np.minimum(down, max(reach, 3 * np.median(down), np.ptp(y) / 2))
    heights = np.concatenate([y - bars, y + bars, experiment.y - residuals])
    if is_logarithmic and _spans_decades(heights):
        limits = np.exp(_padded(np.log(heights), 0.07))
        top.set(yscale="log", ylabel=label(experiment.response), ylim=limits)
    else:
        set_scale(top.yaxis, experiment.response, *_padded(heights, 0.07), 36)
    reach = 1.15 * (np.abs(residuals[rows]) + np.minimum(bars, reach)).max()
    set_scale(bottom.yaxis, "residual", -reach, reach, 20)
    figure.legend(
        *top.get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        frameon=False,
        fontsize="small",
    )
    figure.align_ylabels()
    return figure


def _abscissa(fitted: Fitted) -> tuple[Floats, str]:
    """With several predictors, or none, the data go against the fitted values or their order."""
    curve, values = fitted.experiment.curve, fitted.experiment.y - fitted.residuals
    if name := curve.only_predictor:
        return curve.predictors[name], curve.titles[name]
    if curve.columns:
        return values, "fitted value"
    return np.arange(1.0, len(values) + 1), "row"


def _spans_decades(values: Floats) -> bool:
    low, high = values.min(), values.max()
    return bool(low > 0 and high > 100 * low and np.median(values) < 0.1 * high)


def _bands(
    panel: Any, x: Any, prediction: Prediction, order: Any, baseline: Any, *, is_smooth: bool
) -> None:
    def shifted(*curves: Floats) -> list[Floats]:
        return [(curve - baseline)[order] for curve in curves]

    panel.plot(x, *shifted(prediction.values), color=ORANGE, lw=1.5, label="fit", zorder=3)
    share = label(percent(prediction.level))
    style = {"color": ORANGE, "lw": 0}
    if is_smooth:
        ends = shifted(*prediction.interval())
        name = f"{share} confidence" + " (covariance)" * (prediction.method == BORROWED)
        panel.fill_between(x, *ends, alpha=0.35, label=name, **style)
    if is_smooth and prediction.noise is not None:
        ends = shifted(*prediction.prediction_interval())
        panel.fill_between(x, *ends, alpha=0.12, label=f"{share} prediction", **style)


def _sample(residuals: Floats) -> Any:
    """Every row, or an even sample together with those that lie furthest out."""
    if len(residuals) <= _POINTS_DRAWN:
        return np.arange(len(residuals))
    even = np.linspace(0, len(residuals) - 1, _POINTS_DRAWN).astype(int)
    return np.union1d(even, np.argpartition(-np.abs(residuals), 10)[:10])


def _bars(fitted: Fitted, rows: Any, name: str | None) -> list[Floats | None]:
    """In the response and in the named predictor, if there are any, and room to show them."""
    noise = fitted.experiment.noise
    across = noise.x_sigma.get(name or "") if isinstance(noise, XErrors) else None
    return [
        None if s is None or len(rows) > _BARS_DRAWN else s[rows] for s in (noise.sigma, across)
    ]


def _points(panel: Any, x: Any, y: Floats, bars: Any, total: int) -> None:
    is_few = len(y) <= _BARS_DRAWN
    panel.errorbar(
        x,
        y,
        *bars,
        fmt="o",
        color=BLUE,
        ms=4 if len(y) <= 60 else 2.5 if is_few else 1.2,
        elinewidth=0.8,
        alpha=1 if is_few else 0.5,
        label="data" if len(y) == total else f"{len(y):,} of {total:,} rows",
        zorder=4 if is_few else 0.5,
        rasterized=not is_few,
    )


def _date_axis(panel: Any, title: str) -> None:
    from matplotlib.dates import ConciseDateFormatter

    panel.xaxis.set_major_formatter(ConciseDateFormatter(panel.xaxis.get_major_locator()))
    panel.set_xlabel(label(title))


def _padded(values: Floats, share: float) -> tuple[float, float]:
    margin = share * float(np.ptp(values))
    return values.min() - margin, values.max() + margin


def draw_profiles(profile: Profile) -> Figure:
    """Beside each, the parabola that covariance errors assume."""
    fitted = profile.fitted
    varying = [e for e in profile if e.error] or list(profile)
    figure, axes = grid_of_panels(len(varying))
    threshold = student_multiple(profile.level, fitted.noise_dof)
    deviates = np.linspace(0, max(3, 1.3 * threshold), 100)
    for panel, estimate in zip(axes, varying, strict=False):
        rule, value = estimate.interval_rule, estimate.value
        error = fitted.errors[profile.names.index(estimate.name)]
        parabola = value + np.outer([-error, error], deviates)
        sides = parabola
        if isinstance(rule, ProfileInterval):
            sides = np.array([s.curve(value, deviates) for s in (rule.below, rule.above)])
        panel.plot(parabola.T, deviates**2, color=GREY, lw=1, ls="--", label=["covariance", ""])
        panel.plot(sides.T, deviates**2, color=BLUE, label=["profile", ""])
        panel.axhline(threshold**2, color=ORANGE, lw=1, label=label(percent(profile.level)))
        near = np.clip(sides[np.isfinite(sides)], value - 15 * error, value + 15 * error)
        set_scale(panel.xaxis, estimate.name, *_padded(near, 0.04))
        panel.set_ylim(0, deviates[-1] ** 2)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(f"rise of {fitted.experiment.noise.statistic}")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def draw_coverage(coverage: Coverage) -> Figure:
    methods, level = coverage.methods, 100 * coverage.level
    figure, axes = grid_of_panels(len(coverage), height=0.9 + 0.28 * len(methods))
    every = 100 * np.array([result.values for result in methods.values()])
    for k, panel in enumerate(axes):
        for row, (name, result) in enumerate(methods.items()):
            colour = ORANGE if name == coverage.recommended else BLUE
            panel.errorbar(every[row, k], row, xerr=100 * result[k].error, fmt="o", color=colour)
        panel.axvline(level, color=GREY, lw=1, zorder=0)
        panel.set_yticks(range(len(methods)), list(methods))
        panel.tick_params("y", length=0, labelleft=panel.get_subplotspec().is_first_col())
        panel.set(
            xlim=(min(every.min(), level) - 5, min(max(every.max(), level) + 5, 100)),
            ylim=(len(methods) - 0.4, -0.6),
            xlabel=label(f"coverage of {coverage.names[k]} (%)"),
        )
        panel.spines["left"].set_visible(False)
    return figure
