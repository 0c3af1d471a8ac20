"""What every plot does alike. Import it inside `plot` methods, since Matplotlib is slow to load."""

import contextlib
import io
import math
import re
import textwrap
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from ulam.results.latex import escape
from ulam.results.text import printable

MAX_PANELS = 12

# From Okabe and Ito's palette, which reads the same with any colour vision.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000", GREY]

_DOTS_AN_INCH, _MOST_DOTS_ACROSS = 200, 2000
_NARROWEST = 1e-280  # Matplotlib takes any less for a point.
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_is_offscreen = ContextVar("is_offscreen", default=False)


class _ShownOnce(Figure):
    def _repr_html_(self) -> str | None:
        # A notebook shows a cell's value, and then every figure that pyplot still holds.
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)
        return super()._repr_html_()


class _BareTicks(ScalarFormatter):
    def get_offset(self) -> str:
        return ""


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches. It belongs to pyplot, unless it is drawn for `rendered`."""
    if _is_offscreen.get():
        return Figure((width, height), layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=_ShownOnce)


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4), **layout: Any
) -> tuple[Figure, Any]:
    """A figure and its axes in reading order, each of `size` inches. `subplots` takes `layout`."""
    figure = new_figure(size[0] * columns, size[1] * rows)
    axes = figure.subplots(rows, columns, squeeze=False, **layout)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes.ravel()


def grid_of_panels(count: int, height: float = 3.0) -> tuple[Figure, Any]:
    """A panel for each of `count` quantities. The figure says so if some find no room."""
    shown = min(count, MAX_PANELS)
    columns = min(shown, 2 if shown <= 4 else 3)
    size = (5.5, 1.15 * height) if shown == 1 else (3.8, height)
    gaps = {"wspace": 0.08, "hspace": 0.1}
    figure, axes = panels(-(-shown // columns), columns, size, gridspec_kw=gaps)
    for spare in axes[shown:]:
        spare.remove()
    admit_omissions(figure, shown, count)
    return figure, axes[:shown]


def admit_omissions(figure: Figure, shown: int, count: int) -> None:
    if shown < count:
        figure.suptitle(f"The first {shown} of {count:,} quantities", size="medium", color=GREY)


def label(text: str) -> str:
    """The user's text, kept from being read as mathematics."""
    if matplotlib.rcParams["text.usetex"]:
        return escape(text)
    return printable(text).replace("$", r"\$")


def short_label(text: str, width: int = 30) -> str:
    """A `label` on at most two lines."""
    lines = textwrap.wrap(printable(text), width)
    return "\n".join(map(label, [lines[0], lines[1][:-1] + "…"] if lines[2:] else lines))


def set_scale(axis: Any, name: str, low: float, high: float, width: int = 30) -> None:
    """Give an axis its limits and a few short ticks. Their offset and unit go in its label."""
    low, high = widened(low, high)
    getattr(axis.axes, f"set_{axis.axis_name}lim")(low, high)
    span, offset, text = high - low, 0.0, short_label(name, width)
    if abs(low) > 1000 * span:
        offset = round(float(low + span / 2), -math.floor(math.log10(span)) - 1)
        text += label(f" {'−' if offset > 0 else '+'} {abs(offset):.15g}")
    exponent = math.floor(math.log10(max(abs(low - offset), abs(high - offset))))
    formatter = _BareTicks(useOffset=offset or False)
    if -3 <= exponent <= 4:
        formatter.set_scientific(False)
    else:
        formatter.set_powerlimits((exponent, exponent))
        text = text if re.fullmatch(r"\w+(\(\w+\))?", text) else f"({text})"
        text += label(f" / 10{str(exponent).translate(_SUPERSCRIPTS)}")
    axis.set_major_locator(MaxNLocator(max(width // 6, 4), steps=[1, 2, 5, 10], min_n_ticks=2))
    axis.set_major_formatter(formatter)
    axis.set_label_text(text)


def widened(low: float, high: float) -> tuple[float, float]:
    """A range that an axis can show, though it be a single point."""
    if high - low > max(1e-13 * abs(low), _NARROWEST):
        return low, high
    margin = 0.01 * abs(low) if abs(low) > 100 * _NARROWEST else 1.0
    return low - margin, high + margin


def rendered(draw: Callable[[], Figure], form: str) -> bytes:
    """The content of a figure's file. It needs no display, and leaves nothing in pyplot."""
    content = io.BytesIO()
    with _offscreen():
        figure = draw()
        dots = min(_DOTS_AN_INCH, _MOST_DOTS_ACROSS / figure.get_figwidth())
        # Journals refuse Matplotlib's default Type 3 fonts.
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            figure.savefig(content, format=form, dpi=dots)
    return content.getvalue()


@contextlib.contextmanager
def _offscreen() -> Iterator[None]:
    token = _is_offscreen.set(True)
    try:
        yield
    finally:
        _is_offscreen.reset(token)
