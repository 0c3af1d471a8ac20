"""Options that several subcommands take, and the NAME=VALUE form of their values."""

from typing import Annotated, Any

import typer

from ulam.errors import InputError, require_count
from ulam.functions.arguments import split_arguments


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Resamples = Annotated[int | None, option("N", "Resamples; 9999 by default.", "--resamples", "-n")]


def assignments(flag: str, entries: list[str] | None, example: str) -> dict[str, str]:
    """NAME=TEXT entries, each given by its own flag or joined by commas outside brackets."""
    found: dict[str, str] = {}
    for entry in (part for joined in entries or [] for part in split_arguments(joined)):
        name, sign, text = (piece.strip() for piece in entry.partition("="))
        if not (name and sign and text):
            raise InputError(f"{flag} takes entries such as {example}, not {entry!r}.")
        if name in found:
            raise InputError(f"{flag} gives {name} twice.")
        found[name] = text
    return found


def number(text: str) -> float:
    """A number, or a formula without variables such as pi/2."""
    from ulam.functions.formula import Formula

    formula = Formula(text)
    if formula.unknowns(()):
        raise InputError(f"{text!r} is not a number.")
    return float(formula.evaluate({}))


def count(flag: str, text: str, fewest: int = 0) -> int:
    """Such as 1000 or 1e12. Plain digits stay exact."""
    try:
        value = int(text) if text.isdecimal() else number(text)
    except ValueError:
        raise InputError(f"{flag} takes one number, such as 1000 or 1e6, not {text!r}.") from None
    return require_count(flag, value, fewest)


def ends(text: str) -> tuple[str, str]:
    """LOW:HIGH, where an end left out is infinite."""
    low, colon, high = (piece.strip() for piece in text.partition(":"))
    if not colon:
        raise InputError(f"Write a range as LOW:HIGH, such as 0:inf, not {text!r}.")
    return low or "-inf", high or "inf"


def span(text: str) -> tuple[float, float]:
    low, high = map(number, ends(text))
    return low, high
