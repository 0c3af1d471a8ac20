"""`ulam show`."""

from typing import Annotated

import typer

import ulam
from ulam.cli.invocation import input_path
from ulam.cli.output import Output


def show(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A saved result or a checkpoint; - for standard input."
        ),
    ],
    *,
    output: Output,
) -> None:
    """Print or plot a result that was saved."""
    output.show(ulam.load(input_path(file)))
