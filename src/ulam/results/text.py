"""Lays a result out as plain text."""

import textwrap
from collections.abc import Iterable

from ulam.results.page import Page, Table, squared

_WIDTH = 92


def as_text(page: Page) -> str:
    closing = _wrapped([*page.paragraphs, *page.cautions()])
    sections = [_wrapped(page.heading), *map(_aligned, page.tables), closing]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [
        textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in paragraphs
    ]


def _aligned(table: Table) -> list[str]:
    rows = [list(map(printable, row)) for row in squared(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def printable(text: str) -> str:
    """Spell out control characters, so that a column's name cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
