"""`ulam markov`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import ulam
from ulam.cli import options
from ulam.cli.command import show
from ulam.cli.options import assignments, number, option
from ulam.errors import InputError
from ulam.results.level import DEFAULT_LEVEL


def markov(
    table: options.TablePath,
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
    plot: Annotated[Path | None, option("FILE", "Save a figure, as PNG, PDF or SVG.")] = None,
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
    seed = choose_seed(seed)
    run: dict[str, Any] = {"level": level, "rng": seed, "workers": workers}
    chain: ulam.MarkovChain
    if sequence is not None:
        form: dict[str, Any] = {"separator": separator, "decimal": decimal, "header": header}
        data = ulam.read_table(table, **form, dates=dates, sheet=sheet)
        chain = ulam.MarkovChain.estimate(data, column=sequence, by=by, **run)
    else:
        matrix = read_matrix(table, Format(separator, decimal, header, dates), sheet)
        if counts:
            chain = ulam.MarkovChain.estimate(
                counts=matrix, orientation=orientation or "rows", **run
            )
        else:
            chain = ulam.MarkovChain(
                matrix, orientation=orientation or "auto", normalize=normalize or None
            )

    law, length, size = _law(start, chain), _count("--steps", steps), _count("--ensemble", ensemble)
    targets = target and [state.strip() for state in target]
    summary = chain.summary(start=law, steps=length, size=size, targets=targets, **run)
    if plot is not None:
        from ulam.results.drawing import save

        save(chain.plot_ensemble(size, length, start=law, rng=seed) if size else chain.plot(), plot)
    show(summary, as_json=as_json)


def _law(start: str | None, chain: "ulam.MarkovChain") -> str | dict[str, float] | None:
    if start is None or "=" not in start or start in chain.states:
        return start and start.strip()
    return {s: number(p) for s, p in assignments("--start", [start], "sunny=0.3").items()}


def _count(name: str, text: str | None) -> Any:
    """Such as 1000 or 1e12. Plain digits stay exact, and the library judges the rest."""
    try:
        return text if text is None else int(text) if text.isdecimal() else number(text)
    except InputError:
        raise InputError(f"{name} takes one number, such as 1000 or 1e6, not {text!r}.") from None
