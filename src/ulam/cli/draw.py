"""`ulam draw`."""

import functools
import json
import math
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ulam.cli import options
from ulam.cli.options import option
from ulam.cli.output import Output
from ulam.cli.running import Running
from ulam.errors import InputError
from ulam.results.level import check_level

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ulam.results.result import Figures

_ROWS_A_WRITE = 2**16


def draw(
    distribution: Annotated[
        str,
        typer.Argument(
            metavar="DISTRIBUTION",
            help='Such as "normal(1, 2)", "5 +- 0.5", "poisson(3)", "density(x^2, 0, 3)" or '
            '"quantiles(-log(1 - u))".',
        ),
    ],
    draws: Annotated[str, option("N", "How many; 1000 by default.", "--draws", "-n")] = "1000",
    method: Annotated[str, option("NAME", "auto (the default), inverse or box-muller.")] = "auto",
    summary: Annotated[
        bool, typer.Option("--summary", help="Print their mean, deviation and interval instead.")
    ] = False,
    *,
    running: Running,
    output: Output,
) -> None:
    """Random variates, one on each line."""
    import numpy as np

    from ulam.distributions import api
    from ulam.distributions.reading import as_distribution
    from ulam.distributions.sample import describe, marginals
    from ulam.engine.memory import require_memory
    from ulam.engine.seeds import choose_seed

    law, chosen, level = (
        as_distribution(distribution),
        choose_seed(running.seed),
        check_level(running.level),
    )
    count = options.count("-n", draws, 1)
    if count == 1 and (summary or output.latex or output.has_files):
        raise InputError("One draw has no spread to summarise or plot. Raise -n.")
    copies = 16 if output.as_json and not summary else 3 if summary or output != Output() else 1
    require_memory("The draws", copies * count * len(marginals(law)), "Lower -n.")
    values = api.draw(law, count, method=method, rng=chosen, workers=running.workers)
    columns = values.reshape(count, -1)

    def histograms() -> "Figure":
        from ulam.distributions.plots import draw_densities

        laws = marginals(law)
        return draw_densities(laws, list(map(repr, laws)), list(columns.T))

    # Describing the draws sorts them, which a plain list of them does not need.
    described = functools.cache(lambda: describe(law, columns, level, chosen))
    figures: Figures = {"The draws": histograms}
    if summary or output.latex:
        output.show(described(), figures)
        return
    if output.has_files:
        output.write(described(), figures)
    if output.as_json:
        is_finite = abs(values) < math.inf  # Strict JSON has no infinity.
        plain = values if is_finite.all() else np.where(is_finite, values, None)  # type: ignore[call-overload]
        print(json.dumps(described().to_dict() | {"draws": plain.tolist()}, allow_nan=False))
    else:
        if running.seed is None:
            print(f"Seed {chosen}.", file=sys.stderr)
        _write(columns)


def _write(columns: Any) -> None:
    """Every digit, with commas between the variables of one draw."""
    row = ",".join(["%r"] * columns.shape[1]) + "\n"
    for start in range(0, len(columns), _ROWS_A_WRITE):
        part = columns[start : start + _ROWS_A_WRITE]
        sys.stdout.write(row * len(part) % tuple(part.ravel().tolist()))
