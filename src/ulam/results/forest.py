"""Estimates with their intervals, one method under another."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ulam.results.drawing import BLUE, ORANGE, grid_of_panels, label, set_scale, widened
from ulam.results.estimate import Estimate
from ulam.results.level import DEFAULT_LEVEL, percent

if TYPE_CHECKING:
    from ulam.results.result import Result

_THICK, _THIN = 3.5, 1.0
# An interval this many times longer than the others runs off the panel, and ends in an arrow.
_RUNAWAY = 4


def draw_intervals(
    methods: Mapping[str, "Result"], names: Sequence[str], recommended: str | None = None
) -> Figure:
    """A panel for each quantity that has an error, with a line for each method that gives it."""
    found: dict[str, dict[str, Estimate]] = {name: {} for name in names}
    for method, result in methods.items():
        for estimate in result:
            found[estimate.name][method] = estimate
    found = {n: by for n, by in found.items() if any(e.error for e in by.values())} or found
    level = next(iter(methods.values())).level
    levels = sorted([level, 0.95 if level < 0.9 else DEFAULT_LEVEL])
    figure, axes = grid_of_panels(len(found), height=0.9 + 0.28 * len(methods))
    for panel, (name, estimates) in zip(axes, found.items(), strict=False):
        view = _view(list(estimates.values()), levels)
        for row, method in enumerate(methods):
            if method in estimates:
                colour = ORANGE if method == recommended else BLUE
                _bars(panel, row, estimates[method], levels, view, colour)
        set_scale(panel.xaxis, name, *view)
        panel.set_yticks(range(len(methods)), list(map(label, methods)))
        panel.tick_params("y", length=0, labelleft=panel.get_subplotspec().is_first_col())
        panel.set_ylim(len(methods) - 0.4, -0.6)
        panel.spines["left"].set_visible(False)
    key = [
        Line2D([], [], c=BLUE, lw=width, label=label(percent(level)))
        for level, width in zip(levels, (_THICK, _THIN), strict=True)
    ]
    if recommended is not None:
        key.append(Line2D([], [], c=ORANGE, lw=_THICK, label="recommended"))
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _view(estimates: Sequence[Estimate], levels: Sequence[float]) -> tuple[float, float]:
    values = np.nan_to_num([e.value for e in estimates], posinf=0, neginf=0)
    ends = np.array([[e.interval(level) for e in estimates] for level in levels])
    reaches = np.abs(ends - values[:, None])
    usual = reaches[np.isfinite(reaches) & (reaches > 0)]
    limit = 2 * _RUNAWAY * np.quantile(usual, 0.5, method="lower") if usual.size else 0.0
    shown = np.append(values, ends[reaches <= limit])
    low, high = widened(shown.min(), shown.max())
    return low - 0.08 * (high - low), high + 0.08 * (high - low)


def _bars(
    panel: Any,
    row: int,
    estimate: Estimate,
    levels: Sequence[float],
    view: tuple[float, float],
    colour: str,
) -> None:
    for level, width in zip(levels, (_THICK, _THIN), strict=True):
        ends = np.clip(estimate.interval(level), *view)
        panel.plot(ends, [row, row], c=colour, lw=width, solid_capstyle="butt")
    for end, edge, arrow in zip(ends, view, "<>", strict=True):
        if end == edge:
            panel.plot(edge, row, arrow, c=colour, ms=6, clip_on=False)
    panel.plot(estimate.value, row, "o", c=colour, mfc="white", ms=6, mew=1.4)
