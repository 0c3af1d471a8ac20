"""`ulam fit`."""

from typing import Annotated

import typer

import ulam
from ulam.cli import options
from ulam.cli.options import assignments, number, option, span
from ulam.cli.output import Output
from ulam.cli.reading import Reading, TablePath
from ulam.cli.running import LongRunning


def fit(
    table: TablePath,
    formula: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA", help='Such as "y ~ a + b*x". Names that are not columns are fitted.'
        ),
    ],
    sigma: Annotated[
        str | None, option("ERROR", "The error bars: a column, a number or a formula.")
    ] = None,
    sigma_of: Annotated[
        str | None,
        option("NAME", "If the left side is not a bare column: response, or a column's name."),
    ] = None,
    start: Annotated[list[str] | None, option("NAME=VALUE", "A starting value.")] = None,
    bound: Annotated[list[str] | None, option("NAME=LOW:HIGH", "A parameter's range.")] = None,
    fix: Annotated[list[str] | None, option("NAME=VALUE", "Hold a parameter constant.")] = None,
    derive: Annotated[
        list[str] | None, option("NAME=FORMULA", "Also report a function of the parameters.")
    ] = None,
    errors: Annotated[
        str | None, option("all|NAME,...", "The methods: covariance, jackknife, pairs, bootstrap.")
    ] = None,
    resamples: options.Resamples = None,
    *,
    reading: Reading,
    running: LongRunning,
    output: Output,
) -> None:
    """Fit a model to a table, and compare its errors by several methods."""
    data = reading.read(table)
    fitted = ulam.fit(
        formula,
        data,
        sigma=sigma,
        sigma_of=sigma_of,
        p0={n: number(text) for n, text in assignments("--start", start, "a=1.5").items()},
        bounds={n: span(text) for n, text in assignments("--bound", bound, "tau=0:inf").items()},
        fixed={n: number(text) for n, text in assignments("--fix", fix, "c=0").items()},
        derive=assignments("--derive", derive, "half_life=tau*log(2)"),
    )
    methods = errors if errors in (None, "all") else str(errors).replace(" ", "").split(",")
    output.show(fitted.compare(methods, n_resamples=resamples, **running.keywords()))
