"""`ulam fit`."""

import dataclasses
from typing import Annotated, Any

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
    x_sigma: Annotated[
        list[str] | None, option("[NAME=]ERROR", "A predictor's error bars, given like --sigma.")
    ] = None,
    covariance: Annotated[
        str | None, option("FILE", "The response's covariance matrix, in place of --sigma.")
    ] = None,
    poisson: Annotated[bool, typer.Option("--poisson", help="The response is raw counts.")] = False,
    start: Annotated[list[str] | None, option("NAME=VALUE", "A starting value.")] = None,
    bound: Annotated[list[str] | None, option("NAME=LOW:HIGH", "A parameter's range.")] = None,
    fix: Annotated[list[str] | None, option("NAME=VALUE", "Hold a parameter constant.")] = None,
    derive: Annotated[
        list[str] | None, option("NAME=FORMULA", "Also report a function of the parameters.")
    ] = None,
    errors: Annotated[
        str | None,
        option(
            "all|NAME,...",
            "The methods: covariance, profile, jackknife, pairs, bootstrap, posterior.",
        ),
    ] = None,
    prior: Annotated[
        list[str] | None, option("NAME=LAW", 'For the posterior: "tau=uniform(0, 10)" or a=2+-0.5.')
    ] = None,
    check_coverage: Annotated[
        bool, typer.Option("--check-coverage", help="Print how often each method is right here.")
    ] = False,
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
        x_sigma=_by_predictor(x_sigma),
        covariance=covariance and _matrix(reading, covariance, len(data)),
        noise="poisson" if poisson else "normal",
        p0={n: number(text) for n, text in assignments("--start", start, "a=1.5").items()},
        bounds={n: span(text) for n, text in assignments("--bound", bound, "tau=0:inf").items()},
        fixed={n: number(text) for n, text in assignments("--fix", fix, "c=0").items()},
        derive=assignments("--derive", derive, "half_life=tau*log(2)"),
    )
    methods = None if errors is None else errors.replace(" ", "").split(",")
    priors = assignments("--prior", prior, "a=2+-0.5")
    settings = {
        "methods": methods,
        "n_resamples": resamples,
        "priors": priors,
        **running.keywords(),
    }
    if check_coverage:
        output.show(fitted.check_coverage(**settings))
    else:
        from ulam.fitting.of_fit import FIT_TITLE

        comparison = fitted.compare(**settings)
        output.show(comparison, {FIT_TITLE: comparison.plot_fit})


def _by_predictor(entries: list[str] | None) -> Any:
    if entries and "=" not in entries[0] and not entries[1:]:
        return entries[0]
    return assignments("--x-sigma", entries, "t=0.1") or None


def _matrix(reading: Reading, path: str, rows: int) -> Any:
    import numpy as np

    table = dataclasses.replace(reading, header=None, sheet=None).read(path)
    has_labels = len(table.names) == rows + 1 and len(table) == rows
    matrix = np.column_stack([table.column(k).values for k in range(has_labels, len(table.names))])
    # As pandas writes it, with the columns numbered.
    has_numbers = len(matrix) == rows + 1 and np.array_equal(matrix[0], range(rows))
    return matrix[has_numbers:]
