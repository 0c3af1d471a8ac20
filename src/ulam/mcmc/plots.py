"""Trace plots of Markov chains."""

import numpy as np
from matplotlib.figure import Figure

from ulam.mcmc.result import Samples
from ulam.results.drawing import PALETTE, admit_omissions, panels, set_scale

_MOST_SHOWN = 8
_MOST_POINTS = 2000


def draw_traces(result: Samples) -> Figure:
    series = list(result.series.items())[:_MOST_SHOWN]
    figure, axes = panels(len(series), size=(7.6, 1.3 + 0.6 / len(series)), sharex=True)
    for panel, (name, chains) in zip(axes, series, strict=True):
        draws = np.arange(chains.shape[1])[:: -(-chains.shape[1] // _MOST_POINTS)]
        shown = chains[:, draws]
        for k, chain in enumerate(shown):
            panel.plot(draws, chain, color=PALETTE[k % len(PALETTE)], lw=0.5, alpha=0.6)
        if (finite := shown[np.isfinite(shown)]).size:
            set_scale(panel.yaxis, name, finite.min(), finite.max(), width=16)
        panel.margins(x=0)
    axes[-1].set_xlabel("draw")
    admit_omissions(figure, len(series), len(result))
    return figure
