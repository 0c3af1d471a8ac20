"""The influence of each row on a jackknife's estimates."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ulam.arrays import Floats
from ulam.resampling.results import Jackknife
from ulam.results.drawing import BLUE, GREY, ORANGE, grid_of_panels, short_label

_MOST_STEMS, _MOST_DOTS, _MOST_NAMED = 1000, 100, 3
# A row stands out if its shift is over this many times the root mean square of them all.
_STANDS_OUT = 2.0


def draw_influences(result: Jackknife, unit: str) -> Figure:
    count = len(result.pseudo_values)
    columns = [k for k, estimate in enumerate(result) if estimate.error and not estimate.remark]
    figure, axes = grid_of_panels(len(columns) or 1, height=2.6)
    for panel, k in zip(axes, columns or [0], strict=False):
        shifts = np.nan_to_num(result[k].value - result.pseudo_values[:, k], posinf=0, neginf=0)
        # Scaled so that the squares add up to the variance, which holds for strata too.
        shifts /= np.abs(shifts).max() or 1.0
        shifts /= np.sqrt(np.square(shifts - shifts.mean()).sum() * (1 - 1 / count)) or np.inf
        _stems(panel, shifts)
        panel.set_title(short_label(result[k].name), size="medium")
        panel.set_xlabel(f"{unit} left out")
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("shift / standard error")
    return figure


def _stems(panel: Any, shifts: Floats) -> None:
    """A stem for each row, counted from 1. Where they are too many, one spans a run of rows."""
    count = len(shifts)
    starts = np.arange(0, count, -(-count // _MOST_STEMS))
    low, high = np.minimum.reduceat(shifts, starts), np.maximum.reduceat(shifts, starts)
    panel.axhline(0, color=GREY, lw=0.6)
    panel.vlines(starts + 1, low.clip(max=0), high.clip(min=0), color=BLUE, lw=0.8)
    if count <= _MOST_DOTS:
        panel.plot(starts + 1, shifts, "o", color=BLUE, ms=3.5)
    # Among many rows, the largest of normal shifts is about √(2 ln N) of them by chance.
    usual = max(_STANDS_OUT, np.sqrt(2 * np.log(count))) * np.sqrt(np.square(shifts).mean())
    for row in np.argsort(-np.abs(shifts))[:_MOST_NAMED]:
        if abs(shifts[row]) > usual:
            panel.plot(row + 1, shifts[row], "o", color=ORANGE, ms=4.5)
            beside = {"xytext": (4, 0), "textcoords": "offset points", "va": "center"}
            panel.annotate(f"{row + 1:,}", (row + 1, shifts[row]), c=ORANGE, size="small", **beside)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.margins(y=0.1)
