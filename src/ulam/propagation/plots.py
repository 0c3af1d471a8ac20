"""The picture of a propagation."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ulam.distributions.continuous import Normal, StudentT
from ulam.propagation.result import Output
from ulam.results.drawing import BLUE, GREEN, ORANGE, grid_of_panels, label, set_scale
from ulam.results.histograms import bin_edges
from ulam.results.latex import typeset
from ulam.results.level import percent


def draw_outputs(outputs: Sequence[Output]) -> Figure:
    """The histograms come from the quantiles, so they show every draw though none was kept."""
    figure, axes = grid_of_panels(len(outputs))
    for panel, output in zip(axes, outputs, strict=False):
        quantiles, linear = output.interval_rule, output.linear
        sample = quantiles.at(np.linspace(0.01, 0.99, 99))
        is_whole = bool(np.mean(sample % 1 == 0) > 0.9 and abs(sample).max() < 1e15)
        edges = bin_edges(quantiles.at, quantiles.size, is_whole=is_whole)
        edges[0] = np.nextafter(edges[0], -math.inf)
        below = np.interp(edges, quantiles.values, quantiles.ranks + 1, left=0) / quantiles.size
        heights = np.diff(below) / np.diff(edges)
        top, title = heights.max(), f"{quantiles.size:,} draws"
        panel.stairs(heights, edges, fill=True, color=BLUE, alpha=0.45, label=title)
        if math.isfinite(linear.value) and 0 < linear.error < math.inf:
            dof = getattr(linear.interval_rule, "dof", math.inf)
            x = np.linspace(edges[0], edges[-1], 400)
            shape = Normal() if dof == math.inf else StudentT(dof)
            density = np.exp(shape.logpdf((x - linear.value) / linear.error)) / linear.error
            panel.plot(x, density, color=ORANGE, label="linear")
            top = np.clip(density.max(), top, 2 * top)
        interval = label(f"{percent(output.level)} interval")
        panel.vlines(output.interval(), 0, 1.05 * top, GREEN, "dashed", label=interval)
        set_scale(panel.xaxis, output.label, edges[0], edges[-1])
        set_scale(panel.yaxis, "density", 0, 1.15 * top)
        median = "" if output.has_variance else "median "
        panel.set_title(typeset(f"{median}{output}"), fontsize="medium")
    key = max((panel.get_legend_handles_labels() for panel in axes), key=lambda key: len(key[0]))
    figure.legend(*key, loc="outside lower center", ncols=3, frameon=False)
    return figure
