"""`ulam propagate`."""

from typing import Annotated

import typer

import ulam
from ulam.cli import options
from ulam.cli.options import option
from ulam.cli.output import Output
from ulam.cli.running import LongRunning
from ulam.errors import InputError

_PLUS_MINUS = ("+-", "+/-", "±")


def propagate(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="FORMULA... INPUT...",
            help='Formulas such as "F/p^2" or "R = V/I"; then inputs such as F=5+-0.5, g=9.81 or '
            '"p=uniform(0.9, 1.1)".',
        ),
    ],
    correlation: Annotated[
        list[str] | None, option("A,B=R", "Pearson's correlation of two inputs. Repeat for more.")
    ] = None,
    draws: Annotated[str | None, option("N", "Draws; 1e6 by default.", "--draws", "-n")] = None,
    digits: Annotated[int | None, option("N", "Draw until this many digits are stable.")] = None,
    *,
    running: LongRunning,
    output: Output,
) -> None:
    """The uncertainty of a formula, from that of its inputs."""
    formulas, inputs = _sort_out(arguments)
    result = ulam.propagate(
        formulas,
        inputs,
        correlation=_pairs(correlation or []),
        n=None if draws is None else options.number(draws),  # type: ignore[arg-type]
        digits=digits,
        **running.keywords(),
    )
    output.show(result)


def _sort_out(arguments: list[str]) -> tuple[list[str], dict[str, str]]:
    """NAME=TEXT is an input, unless it comes first or its text is a formula in other names."""
    from ulam.propagation.model import split_name

    for argument in arguments[1:]:
        if argument.startswith(_PLUS_MINUS) or argument.endswith(_PLUS_MINUS):
            raise InputError(
                f"{argument!r} is part of an input that the shell split at a space. Write "
                'x=5+-0.5, or "x = 5 +- 0.5" in quotes.'
            )
    entries = [split_name(argument) for argument in arguments]
    names = {name for name, text in entries if name != text}
    formulas, inputs = arguments[:1], {}
    for argument, (name, text) in zip(arguments[1:], entries[1:], strict=True):
        if name == text or _mentions(text, names):
            formulas.append(argument)
        elif name in inputs:
            raise InputError(f"The input {name} is given twice.")
        else:
            inputs[name] = text
    if not inputs:
        raise InputError('Give the inputs after the formula, as in "F/p^2" F=5+-0.5 p=1+-0.05.')
    return formulas, inputs


def _mentions(text: str, names: set[str]) -> bool:
    from ulam.functions.formula import Formula

    try:
        return not names.isdisjoint(Formula(text).names)
    except InputError:
        return False


def _pairs(entries: list[str]) -> dict[tuple[str, ...], float]:
    pairs: dict[tuple[str, ...], float] = {}
    for entry in entries:
        names, _, value = entry.partition("=")
        pair = tuple(name.strip() for name in names.split(","))
        if len(pair) != 2 or not value:
            raise InputError(f"--correlation takes entries such as F,p=0.8, not {entry!r}.")
        if pair in pairs:
            raise InputError(f"--correlation gives {names} twice.")
        pairs[pair] = options.number(value)
    return pairs
