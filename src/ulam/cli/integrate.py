"""`ulam integrate` and `ulam volume`."""

from collections.abc import Callable
from typing import Annotated

import typer

import ulam
from ulam.cli.options import assignments, ends, number, option
from ulam.cli.output import Output
from ulam.cli.running import LongRunning

Limits = Annotated[
    list[str],
    typer.Argument(
        metavar="NAME=LOW:HIGH...",
        help="Each variable's limits: numbers, inf, or formulas of other variables.",
    ),
]
Points = Annotated[
    str | None, option("N", "The evaluations to spend, such as 1e6.", "--points", "-n")
]
Rtol = Annotated[float | None, option("R", "Stop at this relative error; 0.001 by default.")]
Atol = Annotated[float | None, option("A", "Stop at this error.")]


def _command(tool: str, subject: str, methods: str, summary: str) -> Callable[..., None]:
    def command(
        formula: Annotated[str, typer.Argument(metavar="FORMULA", help=subject)],
        limits: Limits,
        points: Points = None,
        rtol: Rtol = None,
        atol: Atol = None,
        method: Annotated[str, option("NAME", methods)] = "auto",
        *,
        running: LongRunning,
        output: Output,
    ) -> None:
        ranges = assignments("A variable", limits, "x=0:1")
        result = getattr(ulam, tool)(
            formula,
            {name: ends(text) for name, text in ranges.items()},
            n=points and number(points),
            rtol=rtol,
            atol=atol,
            method=method,
            **running.keywords(),
        )
        output.show(result)

    command.__name__, command.__doc__ = tool, summary
    return command


integrate = _command(
    "integrate",
    'The integrand, such as "exp(-x^2)".',
    "auto (the default), plain, sobol or vegas.",
    "Integrate a formula over one or many variables.",
)
volume = _command(
    "volume",
    'The condition, such as "x^2 + y^2 < 1".',
    "auto (the default), darts, plain, sobol or vegas.",
    "The volume in which a condition holds.",
)
