"""Histograms and corner plots of draws: a bootstrap's replicates, or a sampler's."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ulam.arrays import Floats
from ulam.results.drawing import (
    BLUE,
    GREY,
    ORANGE,
    admit_omissions,
    grid_of_panels,
    label,
    new_figure,
    set_scale,
    short_label,
    widened,
)
from ulam.results.estimate import Estimate
from ulam.results.latex import typeset
from ulam.results.level import DEFAULT_LEVEL, percent

Draws: TypeAlias = Mapping[Estimate, Floats]

_TAIL = 5e-4
_MOST_BINS = 100
_MOST_IN_A_CORNER = 8
_MOST_DOTS = 3000
_CONTOURS = (0.95, DEFAULT_LEVEL)
_SHADES = ["#CCE3F0", "#80B8D8"]


def bin_edges(quantile: Callable[[Floats], Any], count: int, *, is_whole: bool) -> Floats:
    """For `count` draws with this quantile function. Whole numbers fall evenly into the bins.

    A sliver at each end is left out, or more of a very long tail.
    """
    low, inner_low, inner_high, high = quantile(np.array([_TAIL, 0.1, 0.9, 1 - _TAIL]))
    if reach := 2.5 * (inner_high - inner_low):
        low, high = max(low, inner_low - reach), min(high, inner_high + reach)
    if is_whole:
        step = math.ceil((high - low + 1) / _MOST_BINS)
        return np.arange(math.floor(low) - 0.5, high + step, step)
    bins = min(max(round(2 * count ** (1 / 3)), 8), _MOST_BINS)
    return np.linspace(*widened(low, high), bins + 1)


def draw_histograms(draws: Draws, noun: str) -> Figure:
    """Each quantity's draws, with its value and interval."""
    draws = _varying(draws)
    figure, axes = grid_of_panels(len(draws))
    for panel, (estimate, values) in zip(axes, draws.items(), strict=False):
        set_scale(panel.xaxis, estimate.name, *_histogram(panel, estimate, values, noun))
        panel.set_title(typeset(str(estimate)), size="medium")
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel(noun)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def draw_corner(draws: Draws, noun: str) -> Figure:
    """Each quantity's histogram, over its joint draws with each of the others."""
    varying = _varying(draws)
    if len(varying) == 1:
        return draw_histograms(varying, noun)
    shown = list(varying.items())[:_MOST_IN_A_CORNER]
    count, side = len(shown), max(1.6 * len(shown) + 0.5, 5.5)
    figure = new_figure(side, side)
    grid = figure.add_gridspec(count, count)
    diagonal = [figure.add_subplot(grid[k, k]) for k in range(count)]
    views = [_histogram(p, *quantity, noun) for p, quantity in zip(diagonal, shown, strict=True)]
    for row, (estimate, values) in enumerate(shown):
        title = f"{short_label(estimate.name, 20)}\n{typeset(str(estimate))}"
        above: dict[str, Any] = {
            "xytext": (0, 4),
            "textcoords": "offset points",
            "ha": "center",
            "va": "bottom",
        }
        # Only the first needs room made for it: the others stand in an empty cell.
        diagonal[row].annotate(
            title, (0.5, 1), xycoords="axes fraction", size="small", in_layout=not row, **above
        )
        diagonal[row].set_yticks([])
        for column, (other, across) in enumerate(shown[: row + 1]):
            panel = diagonal[row]
            if column < row:
                panel = figure.add_subplot(grid[row, column])
                _cloud(panel, np.array([across, values]), np.array([views[column], views[row]]))
                panel.plot(other.value, estimate.value, "+", color=ORANGE, ms=8, mew=1.4)
                set_scale(panel.yaxis, estimate.name, *views[row], width=20)
                panel.yaxis.label.set(visible=column == 0, size="small")
            set_scale(panel.xaxis, other.name, *views[column], width=20)
            panel.xaxis.label.set(visible=row == count - 1, size="small")
            panel.tick_params(labelsize="small", labelleft=not column, labelbottom=row == count - 1)
            panel.tick_params("x", labelrotation=45 * (count > 2))
    key = diagonal[0].get_legend_handles_labels()[0]
    if any(panel.collections for panel in figure.axes):
        key.append(Patch(facecolor=_SHADES[0], ec=BLUE, label=label("68% and 95% of them")))
    figure.legend(handles=key, loc="upper right", bbox_to_anchor=(0.98, 0.94), frameon=False)
    admit_omissions(figure, count, len(varying))
    return figure


def _varying(draws: Draws) -> Draws:
    """A fixed quantity has nothing to show, unless there is no other."""
    varying = {e: values for e, values in draws.items() if (values != values[:1]).any()}
    return varying or dict([next(iter(draws.items()))])


def _histogram(panel: Any, estimate: Estimate, values: Floats, noun: str) -> tuple[float, float]:
    """Draws it, and returns the range that holds the bulk of the draws and the value."""
    finite = values[np.isfinite(values)]
    sample = finite if len(finite) else np.zeros(1)
    is_whole = bool((sample % 1 == 0).all() and np.abs(sample).max() < 1e15)
    edges = bin_edges(functools.partial(np.quantile, sample), len(sample), is_whole=is_whole)
    counts = np.histogram(finite, edges)[0]
    panel.stairs(counts, edges, fill=True, color=BLUE, alpha=0.45, label=f"{len(values):,} {noun}")
    panel.axvline(estimate.value, color=ORANGE, lw=1.2, label="value")
    titles = label(f"{percent(estimate.level)} interval"), None
    for end, title in zip(estimate.interval(), titles, strict=True):
        panel.axvline(end if math.isfinite(end) else math.nan, c=GREY, ls="--", lw=0.9, label=title)
    if (beyond := 1 - counts.sum() / max(len(values), 1)) > 4 * _TAIL:
        corner = {"transform": panel.transAxes, "ha": "right", "va": "top"}
        panel.text(0.98, 0.98, label(f"{beyond:.1%} off scale"), size="x-small", c=GREY, **corner)
    panel.set_ylim(0, 1.12 * max(counts.max(), 1))
    span = edges[-1] - edges[0]
    marks = np.array([estimate.value, *estimate.interval(), edges[0], edges[-1]])
    near = marks[np.abs(marks - edges[0] - span / 2) < 2 * span]
    return near.min() - 0.03 * span, near.max() + 0.03 * span


def _cloud(panel: Any, points: Floats, view: Floats) -> None:
    """Some of the points, of shape (2, draws), under the contours of them all."""
    panel.plot(
        *points[:, :: -(-points.shape[1] // _MOST_DOTS)], ".", c=BLUE, ms=2, alpha=0.3, mew=0
    )
    low, span = view[:, :1], np.diff(view)
    in_view = points[:, ((points >= low) & (points <= low + span)).all(axis=0)]
    if contours := _contours((in_view - low) / span, points.shape[1]):
        grid, density, heights = contours
        x, y = low[:, :, None] + span[:, :, None] * grid
        shades = _SHADES[-len(heights) :]
        panel.contourf(x, y, density, [*heights, math.inf], colors=shades, zorder=2)
        panel.contour(x, y, density, heights, colors=BLUE, linewidths=0.8, zorder=2)


def _contours(points: Floats, total: int) -> tuple[Floats, Floats, Floats] | None:
    """A grid, the density on it, and the heights that enclose the wanted shares of `total` draws.

    The grid is sheared to the points, so that smoothing does not fatten a thin ridge.
    """
    from scipy.ndimage import gaussian_filter, map_coordinates

    cells, reach = 120, 5.0
    if min(len(np.unique(values[:_MOST_DOTS])) for values in points) < 200:
        return None  # Too few, or on a lattice as a median's replicates are.
    covariance, centre = np.cov(points), points.mean(axis=1, keepdims=True)
    if np.linalg.det(covariance) < 1e-8 * covariance.diagonal().prod():
        return None
    shear = np.linalg.cholesky(covariance)
    white = np.linalg.solve(shear, points - centre)
    edges, step = np.linspace(-reach, reach, cells + 1, retstep=True)
    counts = np.histogram2d(white[0], white[1], [edges, edges])[0]
    density = gaussian_filter(counts, total ** (-1 / 6) / step, mode="constant")
    at_points = np.sort(map_coordinates(density, (white + reach) / step - 0.5, order=1))[::-1]
    heights = np.unique([at_points[k] for p in _CONTOURS if (k := int(p * total)) < len(at_points)])
    middles = np.meshgrid(edges[1:] - step / 2, edges[1:] - step / 2, indexing="ij")
    grid = centre[:, :, None] + np.tensordot(shear, np.array(middles), 1)
    return (grid, density, heights) if heights.size and heights[0] > 0 else None
