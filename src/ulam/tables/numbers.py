"""Numbers from the text of a column, exactly, whichever way they are spelled."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.tables.cells import NUMBER, Cells, is_missing, option, quoted
from ulam.tables.columns import LARGEST_EXACT_INTEGER, Column, Places, check_integers

TRUTH = {"true": 1.0, "false": 0.0}
MARK_NAMES = {".": "point", ",": "comma"}
OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Marks:
    """What is known about the decimal mark, apart from the column being read."""

    chosen: str | None
    seen: str | None
    """The mark shown by other numbers in the file."""
    separator: str | None
    """None for a workbook or a single column."""


def number_column(name: str, cells: Cells, place: Places, marks: Marks) -> Column:
    """Parse stripped cells; refuse any that is neither a number nor missing."""
    decimal, notes = (
        (marks.chosen, ()) if marks.chosen else _decimal_mark(name, cells, place, marks)
    )
    values, unit = _parse(name, cells, place, decimal)
    if unit:
        notes += (f"{name!r} is in {unit}, as written in its cells.",)
    large = cells[np.abs(values) >= LARGEST_EXACT_INTEGER].tolist()
    notes += check_integers(name, (int(cell) for cell in large if re.fullmatch(r"-?\d{,99}", cell)))
    return Column(name, values, np.isnan(values), place, notes)


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        readable = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)]
        if len(readable) == 1:
            return readable[0]
    return None


def _decimal_mark(
    name: str, cells: Cells, place: Places, marks: Marks
) -> tuple[str, tuple[str, ...]]:
    """The column's decimal mark, with a note where it is inferred from outside the column."""
    has_comma = np.strings.find(cells, ",") >= 0
    if not has_comma.any() and marks.seen != "," and marks.separator != ";":
        return ".", ()
    marked = has_comma | (np.strings.find(cells, ".") >= 0)
    if decimal := evident_mark(cells[marked]):
        return decimal, ()
    doubtful = [row for row in np.flatnonzero(marked).tolist() if NUMBER["."].fullmatch(cells[row])]
    if not doubtful:
        return ".", ()

    # Every mark has three digits after it, as in 1,234.
    row = doubtful[0]
    mark = "," if has_comma[row] else "."
    example = f"{cells[row]!r} ({name!r}, {place(row)})"
    decimal = _likely_mark(mark, all(map(is_missing, cells[~marked])), marks)
    if decimal is None or has_comma[doubtful].any() != has_comma[doubtful].all():
        raise InputError(
            f"The {MARK_NAMES[mark]} in {example} could mark decimals or thousands. Pass "
            f"{option('decimal', mark)} for decimals, or {option('decimal', OTHER_MARK[mark])}."
        )
    if mark == marks.seen:
        return decimal, ()
    return decimal, (
        f"The {MARK_NAMES[mark]} in {example} is taken to mark "
        f"{'decimals' if decimal == mark else 'thousands'}. "
        f"If it does not, pass {option('decimal', OTHER_MARK[decimal])}.",
    )


def _likely_mark(mark: str, in_every_number: bool, marks: Marks) -> str | None:
    """The decimal mark, if the signs agree on it.

    Fixed decimals put the mark in every number, while grouping leaves small numbers bare.
    """
    if marks.seen is None:
        # Those who write decimal commas separate their columns with something else.
        return mark if in_every_number and marks.separator not in (",", None) else None
    plausibly_thousands = not in_every_number or (mark == "," and marks.separator != ";")
    return marks.seen if marks.seen == mark or plausibly_thousands else None


def _parse(name: str, cells: Cells, place: Places, decimal: str) -> tuple[Floats, str]:
    """The numbers, and the unit or currency that they all carry."""
    # Python's float would accept both "1_2" and, where the point marks thousands, "1.234".
    suspect = np.strings.find(cells, "_") >= 0
    plain = cells
    if decimal == ",":
        suspect |= np.strings.find(cells, ".") >= 0
        plain = np.strings.replace(cells, ",", ".")
    plain = np.where(suspect, "?", plain) if suspect.any() else plain
    with suppress(ValueError):
        return plain.astype(np.float64), ""

    values = np.empty(len(cells))
    first_row_with_unit: dict[str, int] = {}
    for row, cell in enumerate(plain):
        try:
            value, unit = float(cell), ""
        except ValueError:
            if (spelled := _spelled_number(cells[row], decimal)) is None:
                raise _not_a_number(name, cells[row], place(row), decimal) from None
            value, unit = spelled
        values[row] = value
        if unit not in first_row_with_unit and not math.isnan(value):
            first_row_with_unit[unit] = row
    if len(first_row_with_unit) > 1:
        one, other, *_ = (f"{cells[row]!r} at {place(row)}" for row in first_row_with_unit.values())
        raise InputError(f"{name!r} has {one} but {other}. Write them all in the same unit.")
    return values, next(iter(first_row_with_unit), "")


def _spelled_number(cell: str, decimal: str) -> tuple[float, str] | None:
    if is_missing(cell):
        return math.nan, ""
    if cell.lower() in TRUTH:
        return TRUTH[cell.lower()], ""
    if not (match := NUMBER[decimal].fullmatch(cell)):
        return None
    sign = "-" if match["sign"] not in "+" or match["inner_sign"] else ""
    whole = re.sub(r"\D", "", match["whole"])
    exponent = re.sub(r"[^+\d]", "-", match["exponent"] or "0")
    unit = match["currency"] + (match["unit"] or "")
    return float(f"{sign}{whole}.{match['fraction'] or 0}e{exponent}"), unit


def _not_a_number(name: str, cell: str, place: str, decimal: str) -> InputError:
    remedy = "Correct it, or empty the cell to leave the row out."
    if NUMBER[OTHER_MARK[decimal]].fullmatch(cell):
        remedy = (
            f"The decimal mark is taken to be a {MARK_NAMES[decimal]}. Use one mark throughout, "
            f"or pass {option('decimal', OTHER_MARK[decimal])}."
        )
    elif re.fullmatch(r".*\d\(\d+\)", cell):
        remedy = "Write a value with its error as 1.23 ± 0.04."
    elif re.fullmatch(r"\([\d.,]+\)|[\d.,]+-", cell):
        remedy = "If it is negative, write it with a minus sign in front."
    return InputError(f"{name!r} holds {quoted(cell)} at {place}, which is not a number. {remedy}")
