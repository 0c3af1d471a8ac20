"""Lays a result out as plain text."""

import itertools
import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 92


def page(heading: Iterable[str], table: Sequence[Sequence[str]], paragraphs: Iterable[str]) -> str:
    sections = [_wrapped(heading), _aligned(table), _wrapped(paragraphs)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in paragraphs
    ]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
    return [
        "   ".join(
            cell.ljust(width) for cell, width in zip(row, widths, strict=False) if width
        ).rstrip()
        for row in rows
    ]


def printable(text: str) -> str:
    """Spell out control characters, so that a column's name cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
