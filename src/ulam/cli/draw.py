"""`ulam draw`."""

import json
import math
import sys
from typing import Annotated, Any

import typer

from ulam.cli import options
from ulam.cli.options import option
from ulam.cli.output import Output
from ulam.cli.running import Running
from ulam.errors import require_count
from ulam.results.level import check_level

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
    from ulam.engine.seeds import choose_seed

    law, chosen, level = (
        as_distribution(distribution),
        choose_seed(running.seed),
        check_level(running.level),
    )
    count = require_count("-n", options.number(draws), 1)
    values = api.draw(law, count, method=method, rng=chosen, workers=running.workers)
    columns = values.reshape(count, -1)
    if output.plot is not None:
        from ulam.distributions.plots import draw_densities
        from ulam.results.drawing import save

        laws = marginals(law)
        save(draw_densities(laws, list(map(repr, laws)), list(columns.T)), output.plot)
    if output.as_json:
        is_finite = abs(values) < math.inf  # Strict JSON has no infinity.
        plain = values if is_finite.all() else np.where(is_finite, values, None)  # type: ignore[call-overload]
        listing = {} if summary else {"draws": plain.tolist()}
        print(
            json.dumps(describe(law, columns, level, chosen).to_dict() | listing, allow_nan=False)
        )
    elif summary:
        Output().show(describe(law, columns, level, chosen))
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
