"""`ulam estimate`."""

from typing import Annotated

import typer

from ulam.cli import options
from ulam.cli.options import option
from ulam.cli.output import Output
from ulam.cli.reading import Reading, TablePath
from ulam.cli.running import LongRunning


def estimate(
    table: TablePath,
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
    *,
    reading: Reading,
    running: LongRunning,
    output: Output,
) -> None:
    """The error of any statistic of a table, by bootstrap and jackknife."""
    from ulam.resampling.api import compare

    data = reading.read(table)
    result = compare(
        data,
        statistics,
        n_resamples=resamples,
        interval=interval,
        strata=strata,
        clusters=clusters,
        block=int(block) if block and block.isdecimal() else block,
        **running.keywords(),
    )
    output.show(result)
