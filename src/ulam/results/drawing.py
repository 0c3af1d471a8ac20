"""What every plot does alike. Import it inside `plot` methods, since Matplotlib is slow to load."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from ulam.errors import InputError
from ulam.results.text import printable

if TYPE_CHECKING:
    from ulam.results.result import Result

MAX_PANELS = 12

# From Okabe and Ito's palette, which reads the same with any colour vision.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000", GREY]


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6, 4)
) -> tuple[Figure, Any]:
    """A figure and its axes in reading order, each of `size` inches."""
    figure, axes = pyplot.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
    )
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes.ravel()


def label(text: str) -> str:
    """The user's text, kept from being read as mathematics."""
    return printable(text).replace("$", r"\$")


def draw_estimates(result: "Result") -> Figure:
    shown = result.estimates[:MAX_PANELS]
    figure, axes = panels(len(shown), size=(6, 1.1))
    for panel, estimate in zip(axes, shown, strict=True):
        panel.plot(estimate.interval(), [0, 0], color=BLUE)
        panel.plot(estimate.value, 0, "o", color=BLUE)
        panel.set_yticks([0], [label(estimate.name)])
    return figure


def save(figure: Figure, path: Path) -> None:
    try:
        figure.savefig(path, dpi=150)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the plot to {str(path)!r}: {error}") from None
    finally:
        pyplot.close(figure)
