"""Histograms, and the densities over them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import Distribution, real_array
from ulam.results.drawing import BLUE, MAX_PANELS, ORANGE, label, panels

TAIL = 5e-4
"""A plot leaves out this much at each end, or more of a very long tail."""
_MOST_BINS = 100


def grid_of_panels(count: int) -> tuple[Figure, Any]:
    count = min(count, MAX_PANELS)
    columns = min(count, 2 if count <= 4 else 3)
    figure, axes = panels(-(-count // columns), columns, (6, 4) if count == 1 else (4.5, 3.2))
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def bin_edges(quantile: Any, count: int, *, is_whole: bool) -> Floats:
    """For `count` draws with this quantile function. Whole numbers fall evenly into the bins."""
    low, inner_low, inner_high, high = quantile(np.array([TAIL, 0.1, 0.9, 1 - TAIL]))
    if reach := 2.5 * (inner_high - inner_low):
        low, high = max(low, inner_low - reach), min(high, inner_high + reach)
    bins = min(max(round(3 * count ** (1 / 3)), 8), _MOST_BINS)
    if is_whole:
        step = math.ceil((high - low + 1) / _MOST_BINS)
        return np.arange(math.floor(low) - 0.5, high + step, step)
    margin = 0.0 if high - low > 1e-12 * abs(low) else 0.01 * abs(low) or 1.0
    return np.linspace(low - margin, high + margin, bins + 1)


def draw_densities(
    laws: Sequence[Distribution], names: Sequence[str], draws: Sequence[ArrayLike | None]
) -> Figure:
    figure, axes = grid_of_panels(len(laws))
    for panel, law, name, given in zip(axes, laws, names, draws, strict=False):
        values = np.empty(0) if given is None else real_array(given, "The draws").ravel()
        edges = bin_edges(law.ppf, len(values), is_whole=law.is_whole)
        # A discrete law shows the chance of each bin.
        widths = 1.0 if law.is_discrete else np.diff(edges)
        edges[0] = np.nextafter(edges[0], -math.inf)
        chances = np.diff(law.cdf(edges)) / widths
        if len(values):
            heights = np.histogram(values, edges)[0] / len(values) / widths
            title = f"{len(values):,} draws"
            panel.stairs(heights, edges, fill=True, color=BLUE, alpha=0.45, label=title)
        if law.is_discrete:
            middles = (edges[1:] + edges[:-1])[chances > 0] / 2
            panel.plot(middles, chances[chances > 0], "o", ms=4, color=ORANGE, label="exact")
        else:
            x = np.linspace(edges[0], edges[-1], 602)[1:-1]
            panel.plot(x, law.pdf(x), color=ORANGE, label="density")
        panel.set(title=label(name), ylabel="probability" if law.is_discrete else "density")
        panel.set_ylim(0, min(panel.get_ylim()[1], 3 * chances.max()))
        panel.legend(frameon=False)
    return figure
