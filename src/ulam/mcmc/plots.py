"""Corner and trace plots of Markov chains."""

import numpy as np
from matplotlib.figure import Figure

from ulam.mcmc.result import Samples
from ulam.results.drawing import BLUE, GREY, PALETTE, label, panels

_MAX_SHOWN = 8
_MAX_POINTS = 4000


def draw_corner(result: Samples) -> Figure:
    series = {name: draws.ravel() for name, draws in list(result.series.items())[:_MAX_SHOWN]}
    count = len(series)
    figure, axes = panels(count, count, size=(max(2.0, 4.5 / count),) * 2)
    # A few far draws would squeeze the rest into a corner.
    ranges = {name: np.quantile(values, [0.001, 0.999]) for name, values in series.items()}
    for row, (name, values) in enumerate(series.items()):
        for column, (other, across) in enumerate(series.items()):
            panel = axes[row * count + column]
            if column > row:
                panel.set_visible(False)
                continue
            if column == row:
                panel.hist(values, 40, range=tuple(ranges[name]), color=BLUE, alpha=0.7)
                for end in result[name].interval():
                    panel.axvline(end, color=GREY, ls="--", lw=0.8)
                panel.set_title(label(f"{name} = {result[name]}"), size=9)
                panel.set_yticks([])
            else:
                every = -(-len(values) // _MAX_POINTS)
                panel.plot(
                    across[::every], values[::every], ".", color=BLUE, ms=2, alpha=0.25, mew=0
                )
                panel.set_ylabel(label(name) if column == 0 else "")
                panel.set_ylim(*ranges[name] if np.ptp(ranges[name]) else ())
                panel.tick_params(labelleft=column == 0)
            panel.set_xlim(*ranges[other] if np.ptp(ranges[other]) else ())
            panel.set_xlabel(label(other) if row == count - 1 else "")
            panel.tick_params(labelbottom=row == count - 1, labelsize=8)
    return figure


def draw_traces(result: Samples) -> Figure:
    series = list(result.series.items())[:_MAX_SHOWN]
    figure, axes = panels(len(series), size=(8, 1.7))
    for panel, (name, chains) in zip(axes, series, strict=True):
        draws = np.arange(chains.shape[1])[:: -(-chains.shape[1] // _MAX_POINTS)]
        for k, chain in enumerate(chains):
            panel.plot(draws, chain[draws], color=PALETTE[k % len(PALETTE)], lw=0.5, alpha=0.6)
        panel.set_ylabel(label(name))
    axes[-1].set_xlabel("draw")
    return figure
