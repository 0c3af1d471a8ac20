"""The options that say where a result goes."""

import io
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ulam.cli.command import HAS_PROBLEMS
from ulam.cli.options import option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ulam.results.result import Result


@dataclass(frozen=True)
class Output:
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False
    plot: Annotated[Path | None, option("FILE", "Save a figure, as PNG, PDF or SVG.")] = None

    def show(self, result: "Result", figure: "Callable[[], Figure] | None" = None) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Not every console has χ.
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if self.as_json else result)
        if self.plot is not None:
            from ulam.results.drawing import save

            save((figure or result.plot)(), self.plot)
        if result.problems:
            raise typer.Exit(HAS_PROBLEMS)
