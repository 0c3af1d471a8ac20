"""Options that several subcommands take, and the NAME=VALUE form of their values."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ulam.errors import InputError


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


TablePath = Annotated[
    str, typer.Argument(metavar="TABLE", help="A text table or a workbook; - for standard input.")
]
Separator = Annotated[str | None, option("CHAR", "The table's separator, or tab, or space.")]
Decimal = Annotated[str | None, option(".|,", "The table's decimal mark.")]
Header = Annotated[int | None, option("LINE", "The line that names the columns; 0 for none.")]
Dates = Annotated[str | None, option("dmy|mdy", "The order in dates such as 01/02/2024.")]
Sheet = Annotated[str | None, option("NAME", "The workbook's sheet, by name or number.")]

Resamples = Annotated[int | None, option("N", "Resamples; 9999 by default.", "--resamples", "-n")]
Seed = Annotated[int | None, option("N", "Repeat the run that printed this seed.")]
Level = Annotated[float, typer.Option(metavar="P", help="The intervals' coverage.")]
Workers = Annotated[int | None, option("N", "Threads; by default one for each core.")]
Plot = Annotated[Path | None, option("FILE", "Save a figure, as PNG, PDF or SVG.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def assignments(flag: str, entries: list[str] | None, example: str) -> dict[str, str]:
    """NAME=TEXT entries, each given by its own flag or joined by commas outside brackets."""
    found: dict[str, str] = {}
    for entry in (part for joined in entries or [] for part in _split(joined)):
        name, sign, text = (piece.strip() for piece in entry.partition("="))
        if not (name and sign and text):
            raise InputError(f"{flag} takes entries such as {example}, not {entry!r}.")
        if name in found:
            raise InputError(f"{flag} gives {name} twice.")
        found[name] = text
    return found


def _split(text: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def number(text: str) -> float:
    """A number, or a formula without variables such as pi/2."""
    from ulam.functions.formula import Formula

    formula = Formula(text)
    if formula.unknowns(()):
        raise InputError(f"{text!r} is not a number.")
    return float(formula.evaluate({}))


def ends(text: str) -> tuple[str, str]:
    """LOW:HIGH, where an end left out is infinite."""
    low, colon, high = (piece.strip() for piece in text.partition(":"))
    if not colon:
        raise InputError(f"Write a range as LOW:HIGH, such as 0:inf, not {text!r}.")
    return low or "-inf", high or "inf"


def span(text: str) -> tuple[float, float]:
    low, high = map(number, ends(text))
    return low, high
