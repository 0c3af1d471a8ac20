"""`ulam sample`."""

import re
import runpy
from pathlib import Path
from typing import Annotated, Any

import typer

import ulam
from ulam.cli.invocation import reads
from ulam.cli.options import assignments, number, option, span
from ulam.cli.output import Output
from ulam.cli.running import LongRunning
from ulam.errors import InputError


def sample(
    density: Annotated[
        str,
        typer.Argument(metavar="LOG_DENSITY", help="A formula, or FILE.py:FUNCTION, which is run."),
    ],
    parameters: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME=LOW:HIGH|START...",
            help="Each parameter in order: its bounds, or a start.",
        ),
    ],
    ess: Annotated[int, typer.Option(metavar="N", help="The effective draws to reach.")] = 2000,
    draws: Annotated[
        int | None, option("N", "Take this many in each chain.", "--draws", "-n")
    ] = None,
    method: Annotated[
        str, option("NAME", "auto (the default), metropolis, independence or hmc.")
    ] = "auto",
    temper: Annotated[
        bool | None,
        typer.Option(help="Parallel tempering; by default, if several modes are found."),
    ] = None,
    observe: Annotated[list[str] | None, option("NAME=FORMULA", "A further quantity.")] = None,
    *,
    running: LongRunning,
    output: Output,
) -> None:
    """Draw from a density by Markov chain Monte Carlo."""
    given = assignments("A parameter", parameters, "x=-5:5 or x=1")
    bounds = {name: span(text) for name, text in given.items() if ":" in text}
    result = ulam.sample(
        _load(density),
        {name: number(text) for name, text in given.items() if name not in bounds},
        bounds=bounds,
        names=list(given),
        ess=ess,
        draws=draws,
        method=method,
        temper=temper,
        observe=assignments("--observe", observe, "r=sqrt(x^2 + y^2)"),
        **running.keywords(),
    )
    output.show(result)


def _load(density: str) -> Any:
    if not (match := re.fullmatch(r"(.+\.py):(\w+)", density.strip())):
        return density
    if not Path(match[1]).is_file():
        raise InputError(f"There is no file {match[1]!r}.")
    if not callable(function := runpy.run_path(reads(match[1])).get(match[2])):
        raise InputError(f"{match[1]!r} defines no function {match[2]!r}.")
    return function
