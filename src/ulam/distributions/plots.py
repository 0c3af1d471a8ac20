"""Histograms, and the densities over them."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ulam.distributions.base import Distribution, real_array
from ulam.results.drawing import BLUE, ORANGE, grid_of_panels, label
from ulam.results.histograms import bin_edges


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
