"""The transition diagram, the stationary law, and an ensemble over the master equation."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from ulam.arrays import Floats
from ulam.markov import matrices
from ulam.markov.matrices import Matrix
from ulam.results.drawing import BLUE, GREY, PALETTE, label, panels, short_label
from ulam.results.estimate import Estimate
from ulam.results.level import percent
from ulam.results.text import printable

MOST_STATES_DRAWN = 10

_MOST_BARS = 30
_MOST_ARROWS_LABELLED = 26
_MOST_MARKERS = 100
_LINEAR_RANGE = 1e4


def overview(
    matrix: Matrix, states: Sequence[Any], law: Floats, closed: int, estimates: Sequence[Estimate]
) -> Figure:
    """`law` is that within each of the `closed` classes. An exact chain has no `estimates`."""
    bars, title = None, "Stationary law"
    if closed > 1:
        title += " of each closed class"
    elif estimates:
        bars = np.transpose([estimate.interval() for estimate in estimates[: len(states)]])
        title += f", with {percent(estimates[0].level)} intervals"
    has_diagram = len(states) <= MOST_STATES_DRAWN
    figure, axes = panels(1, 1 + has_diagram, (5.5, 5) if has_diagram else (7, 4))
    if has_diagram:
        _diagram(axes[0], matrices.as_dense(matrix), [printable(str(state)) for state in states])
    panel, places = axes[-1], np.arange(len(states))
    if len(states) <= _MOST_BARS:
        errors = None if bars is None else np.abs(bars - law)
        panel.bar(places, law, yerr=errors, color=BLUE, width=0.6, capsize=4)
        names = [short_label(str(state), 24) for state in states]
        slant = {"rotation": 45, "ha": "right"} if len(names) * max(map(len, names)) > 48 else {}
        panel.set_xticks(places, names, **slant)
    else:
        panel.plot(places, law, color=BLUE)
        if bars is not None:
            panel.fill_between(places, *bars, color=BLUE, alpha=0.25, linewidth=0)
        panel.set_xlabel("index of the state")
    if law.max() > _LINEAR_RANGE * law[law > 0].min():
        panel.set_yscale("log", nonpositive="mask" if len(states) > _MOST_BARS else "clip")
    else:
        panel.set_ylim(bottom=0)
    panel.set(ylabel="probability", title=label(title))
    return figure


def _diagram(panel: Any, matrix: Floats, names: list[str]) -> None:
    """States lie clockwise on the unit circle, and points are complex numbers."""
    size = len(names)
    centres = -np.exp(-2j * np.pi * np.arange(size) / size)
    radius = 0.28 if size <= 4 else 0.17
    for centre, name in zip(centres, names, strict=True):
        panel.add_patch(Circle(_xy(centre), radius, facecolor="#E3F0F8", edgecolor=BLUE, zorder=3))
        lines = textwrap.wrap(name, 10, max_lines=3, placeholder="…") or [""]
        points = min(11, 260 * radius / max(1, *map(len, lines)))
        panel.text(
            *_xy(centre),
            "\n".join(map(label, lines)),
            ha="center",
            va="center",
            size=points,
            zorder=4,
        )

    # The likeliest moves are labelled first, and a label that finds no free spot is left out.
    taken = np.empty(0, complex)
    for at in np.argsort(-matrix, axis=None, kind="stable")[: np.count_nonzero(matrix)]:
        i, j = divmod(at, size)
        chance, (corners, spots) = matrix[i, j], _arrow(centres[i], centres[j], radius)
        offsets = (spots[:, None] - taken) / radius
        overlaps = ((abs(offsets.real) < 1.5) & (abs(offsets.imag) < 0.6)).any(axis=1)
        free = spots[~overlaps & (abs(spots[:, None] - centres) > 1.55 * radius).all(axis=1)][:1]
        free = free if len(taken) < _MOST_ARROWS_LABELLED else free[:0]
        taken = np.append(taken, free)
        path = Path(list(map(_xy, corners)), [Path.MOVETO, *[Path.CURVE4] * 3])
        style: dict[str, Any] = {"color": GREY, "lw": 0.6 + 2 * chance, "alpha": free.size or 0.4}
        panel.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=12, **style))
        for spot in free:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            text = {"ha": "center", "va": "center", "size": 5 + 16 * radius, "bbox": box}
            panel.text(*_xy(spot), f"{chance:.3g}", **text)
    reach = -1.1 - 3.4 * radius, 1.1 + 3.4 * radius
    panel.set(xlim=reach, ylim=reach, aspect="equal", title="Transitions")
    panel.set_axis_off()


def _arrow(source: complex, target: complex, radius: float) -> tuple[Any, Any]:
    """The corners of a cubic Bézier curve, and spots for its label in order of preference."""
    if source == target:
        turns = source * np.exp([0.45j, 0.6j, -0.6j, -0.45j])
        return source + radius * turns * [1, 2.7, 2.7, 1], np.array([source * (1 + 3.1 * radius)])
    bend = (source + target) / 2 + 0.22j * min(abs(target - source), 1) * np.sign(target - source)
    tail, head = (end + radius * np.sign(bend - end) for end in (source, target))
    corners = np.array([tail, (tail + 2 * bend) / 3, (head + 2 * bend) / 3, head])
    t = np.array([0.5, 0.38, 0.62, 0.26, 0.74])
    return corners, (1 - t) ** 2 * tail + 2 * t * (1 - t) * bend + t**2 * head


def _xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag


def occupation(states: Sequence[Any], exact: Floats, simulated: Floats, size: int) -> Figure:
    """The most occupied states: a line for each, a band of one standard deviation, and dots."""
    figure, (panel,) = panels(size=(7.5, 4.5))
    steps, is_short = np.arange(len(exact)), len(exact) <= _MOST_MARKERS
    shown = np.sort(np.argsort(-exact.sum(axis=0), kind="stable")[: len(PALETTE)])
    lines = []
    for at, (state, colour) in enumerate(zip(shown, PALETTE, strict=False)):
        curve = exact[:, state]
        # Symmetric states share a curve, and dashes let the earlier colour show through.
        is_twin = (np.abs(exact[:, shown[:at]].T - curve).max(axis=1) < 1e-3 * exact.max()).any()
        deviation = np.sqrt(curve * (1 - curve).clip(0) / size)
        panel.fill_between(
            steps, curve - deviation, curve + deviation, color=colour, alpha=0.2, lw=0
        )
        lines += panel.plot(steps, curve, color=colour, linewidth=1.2, ls="--" if is_twin else "-")
        panel.plot(steps, simulated[:, state], ".", color=colour, markersize=7 if is_short else 1.5)
    heading = f"{len(shown)} of {len(states):,} states" if len(shown) < len(states) else None
    names = [short_label(str(states[state])) for state in shown]
    figure.legend(lines, names, loc="outside right center", frameon=False, title=heading)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = f"{size:,} walkers (dots) and the master equation (lines, ±1 sd)"
    panel.set(xlabel="step", ylabel="fraction in the state", title=title)
    return figure
