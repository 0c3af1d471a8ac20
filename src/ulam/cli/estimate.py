"""`ulam estimate`."""

from typing import Annotated

import typer

import ulam
from ulam.cli import options
from ulam.cli.command import show
from ulam.cli.options import option
from ulam.results.level import DEFAULT_LEVEL


def estimate(
    table: options.TablePath,
    statistics: Annotated[
        list[str],
        typer.Argument(
            metavar="STATISTIC...",
            help='Formulas such as "mean(x)/mean(u)", or a name such as median for every column.',
        ),
    ],
    strata: Annotated[str | None, option("COLUMN", "Resample each group by itself.")] = None,
    clusters: Annotated[str | None, option("COLUMN", "Resample whole groups of rows.")] = None,
    block: Annotated[str | None, option("N|auto", "Resample a series in blocks.")] = None,
    interval: Annotated[
        str, option("NAME", "auto (the default), percentile, basic, bca or studentized.")
    ] = "auto",
    resamples: options.Resamples = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    dates: options.Dates = None,
    sheet: options.Sheet = None,
    seed: options.Seed = None,
    level: options.Level = DEFAULT_LEVEL,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """The error of any statistic of a table, by bootstrap and jackknife."""
    from ulam.resampling.api import compare

    data = ulam.read_table(
        table, separator=separator, decimal=decimal, header=header, dates=dates, sheet=sheet
    )
    result = compare(
        data,
        statistics,
        n_resamples=resamples,
        interval=interval,
        strata=strata,
        clusters=clusters,
        block=int(block) if block and block.isdecimal() else block,
        level=level,
        rng=seed,
        workers=workers,
    )
    show(result, as_json=as_json)
