"""`ulam markov`."""

from functools import partial
from typing import Annotated, Any

import typer

import ulam
from ulam.cli.options import assignments, count, number, option
from ulam.cli.output import Output
from ulam.cli.reading import Reading, TablePath
from ulam.cli.running import Running
from ulam.errors import InputError


def markov(
    table: TablePath,
    sequence: Annotated[
        str | None, option("COLUMN", "Estimate the chain from this column of observed states.")
    ] = None,
    by: Annotated[str | None, option("COLUMN", "The column that tells sequences apart.")] = None,
    counts: Annotated[
        bool, typer.Option("--counts", help="Estimate the chain from a matrix of counts.")
    ] = False,
    orientation: Annotated[
        str | None, option("rows|columns", "Which of them hold the moves from a state.")
    ] = None,
    normalize: Annotated[
        bool, typer.Option("--normalize", help="Divide each state's weights by their sum.")
    ] = False,
    start: Annotated[str | None, option("STATE", "A first state, or a law: a=0.3,b=0.7.")] = None,
    steps: Annotated[str | None, option("N", "Give the law this many steps after --start.")] = None,
    ensemble: Annotated[str | None, option("N", "Also simulate this many walkers.")] = None,
    target: Annotated[
        list[str] | None,
        option("STATE", "Give the mean steps to this state, or to any of several."),
    ] = None,
    *,
    reading: Reading,
    running: Running,
    output: Output,
) -> None:
    """Analyse a Markov chain, from its matrix or from observed states."""
    from ulam.engine.seeds import choose_seed
    from ulam.markov.reading import read_matrix
    from ulam.tables.body import Format

    if by is not None and sequence is None:
        raise InputError("--by splits a table into sequences, so --sequence must name the states.")
    if sequence is not None and (counts or normalize or orientation):
        raise InputError(
            "--counts, --normalize and --orientation are for a matrix, not --sequence."
        )
    length: Any = None if steps is None else count("--steps", steps)
    size: Any = None if ensemble is None else count("--ensemble", ensemble, 1)
    run: dict[str, Any] = running.keywords() | {"rng": choose_seed(running.seed)}
    chain: ulam.MarkovChain
    if sequence is not None:
        data = reading.read(table)
        chain = ulam.MarkovChain.estimate(data, column=sequence, by=by, **run)
    else:
        form = Format(reading.separator, reading.decimal, reading.header, reading.dates)
        matrix = read_matrix(table, form, reading.sheet)
        if counts:
            chain = ulam.MarkovChain.estimate(
                counts=matrix, orientation=orientation or "rows", **run
            )
        else:
            chain = ulam.MarkovChain(
                matrix, orientation=orientation or "auto", normalize=normalize or None
            )

    law = _law(start, chain)
    targets = target and [state.strip() for state in target]
    summary = chain.summary(start=law, steps=length, size=size, targets=targets, **run)
    walkers = partial(chain.plot_ensemble, size, length, start=law, rng=run["rng"])
    output.show(summary, {"The ensemble": walkers} if size else None)


def _law(start: str | None, chain: "ulam.MarkovChain") -> str | dict[str, float] | None:
    if start is None or "=" not in start or start in chain.states:
        return start and start.strip()
    return {s: number(p) for s, p in assignments("--start", [start], "sunny=0.3").items()}
