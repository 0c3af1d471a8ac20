"""An integral's convergence, and its darts."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ulam.integration.result import Darts, History, Integral
from ulam.results.drawing import BLUE, GREY, ORANGE, label, panels

_MAX_COMPONENTS = 4


def draw_integral(result: Integral) -> Figure:
    names, columns = result.names[:_MAX_COMPONENTS], 2 + (result.darts is not None)
    figure, axes = panels(len(names), columns, size=(4.4, 3.6))
    for k, name in enumerate(names):
        _draw_convergence(axes[columns * k], axes[columns * k + 1], result.history, k, name)
    if result.darts is not None:
        _draw_darts(axes[2], result.darts)
    return figure


def _draw_convergence(left: Any, right: Any, history: History, k: int, name: str) -> None:
    n, values, errors = history.n, history.values[:, k], history.errors[:, k]
    left.fill_between(
        n, values - errors, values + errors, color=BLUE, alpha=0.2, lw=0, label="± error"
    )
    left.plot(n, values, ".-", color=BLUE, label="estimate")
    left.axhline(values[-1], color=GREY, lw=0.8)
    left.set(xscale="log", xlabel="points", ylabel=label(name))
    left.legend(frameon=False)
    right.set(xscale="log", xlabel="points", ylabel="error")
    if (shown := errors > 0).any():
        anchor = np.flatnonzero(shown)[min(2, shown.sum() - 1)]
        right.loglog(n[shown], errors[shown], ".-", color=BLUE, label="error")
        right.loglog(n, errors[anchor] * np.sqrt(n[anchor] / n), "--", color=GREY, label="1/√N")
        right.legend(frameon=False)


def _draw_darts(panel: Any, darts: Darts) -> None:
    for chosen, colour, text in (
        (~darts.inside, ORANGE, "outside"),
        (darts.inside, BLUE, "inside"),
    ):
        panel.scatter(*darts.points[chosen, :2].T, s=5, lw=0, color=colour, label=text)
    panel.set(xlabel=label(darts.names[0]), ylabel=label(darts.names[1]), box_aspect=1)
    panel.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), markerscale=2)
