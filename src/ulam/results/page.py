"""What a result has to say, before it is laid out as text, HTML or LaTeX."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from ulam.results.result import Problem

Table: TypeAlias = Sequence[Sequence[str]]
"""The first row holds titles and the first column names. Only those hold the user's text."""


class Starred(str):
    """A recommendation, or the cell that marks the recommended row."""


def method_cell(method: str, recommended: str) -> str:
    return Starred(f"* {method}") if method == recommended else f"  {method}"


def advice(recommended: str, reason: str) -> Starred:
    return Starred(f"Recommended: {recommended}. {reason}")


class Page(NamedTuple):
    heading: Sequence[str]
    tables: Sequence[Table]
    paragraphs: Sequence[str]
    problems: Sequence["Problem"]
    notes: Sequence[str]

    def cautions(self) -> list[str]:
        problems = [f"Problem ({p.code}): {p.message}" for p in self.problems]
        return problems + [f"Note: {note}" for note in self.notes]


def is_starred(cells: Iterable[str]) -> bool:
    return any(isinstance(cell, Starred) for cell in cells)


def squared(table: Table) -> list[list[str]]:
    """With rows of equal length, and no empty column."""
    width = max(map(len, table))
    rows = [[*row, *[""] * (width - len(row))] for row in table]
    kept = [k for k in range(width) if any(row[k] for row in rows)]
    return [[row[k] for k in kept] for row in rows]
