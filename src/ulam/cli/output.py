"""The options that say where a result goes."""

import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ulam.cli import invocation
from ulam.cli.command import HAS_PROBLEMS
from ulam.cli.options import option
from ulam.engine.files import replacing, write_text
from ulam.errors import InputError, listed

if TYPE_CHECKING:
    from ulam.results.result import Figures, Result

_PLOT_FORMATS = ("png", "pdf", "svg", "svgz", "eps", "ps", "jpg", "jpeg", "tif", "tiff", "webp")


@dataclass(frozen=True)
class Output:
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False
    latex: Annotated[bool, typer.Option("--latex", help="Print it as a LaTeX table.")] = False
    plot: Annotated[str | None, option("FILE", "Save a figure, as PNG, PDF or SVG.")] = None
    report: Annotated[
        str | None, option("FILE.html", "Write a page with the table, figures and command.")
    ] = None
    save: Annotated[str | None, option("FILE", "Save the result, for ulam show.")] = None

    def __post_init__(self) -> None:
        if self.as_json and self.latex:
            raise InputError("--json and --latex both print the result. Choose one.")
        if self.plot is not None and _format_of(self.plot) not in _PLOT_FORMATS:
            endings = listed((f".{form}" for form in _PLOT_FORMATS), "or")
            raise InputError(f"--plot {self.plot!r} names no format. End it in {endings}.")

    def show(self, result: "Result", figures: "Figures | None" = None) -> None:
        """Print the result and write its files. The first of any further `figures` is the plot."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has χ.
        try:
            if self.as_json:
                print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
            else:
                print(result.to_latex().rstrip() if self.latex else result)
        finally:
            self.write(result, figures)  # Even if a pager has closed the pipe.
        if result.problems:
            raise typer.Exit(HAS_PROBLEMS)

    @property
    def has_files(self) -> bool:
        return any((self.plot, self.report, self.save))

    def write(self, result: "Result", figures: "Figures | None" = None) -> None:
        # First, so that a figure which fails does not lose the run.
        if self.save is not None:
            result.save(self.save)
        if self.plot is not None:
            from ulam.results.drawing import rendered

            draw = next(iter(figures.values())) if figures else result.plot
            content = rendered(draw, _format_of(self.plot))
            with replacing(self.plot) as file:
                file.write(content)
        if self.report is not None:
            from ulam.results.html import as_report

            record = invocation.current.get().record(result.seed)
            every = {**result.figures(), **(figures or {})}
            write_text(self.report, as_report(result, every, record))


def _format_of(path: str) -> str:
    return Path(path).suffix[1:].lower()
