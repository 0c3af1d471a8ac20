"""`ulam show`."""

from pathlib import Path
from typing import Annotated

import typer

import ulam
from ulam.cli.output import Output


def show(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A saved result, or a checkpoint.", readable=False),
    ],
    *,
    output: Output,
) -> None:
    """Print or plot a result that was saved."""
    output.show(ulam.load(file))
