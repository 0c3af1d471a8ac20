"""Totals, signatures and other rows that follow the data."""

import re
from collections.abc import Sequence

from ulam.tables.cells import STARTS_AS_NUMBER
from ulam.tables.layout import Layout
from ulam.tables.records import Row

_TOTAL = r"(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert"
_STATISTIC = r"median|min(?:imum)?|max(?:imum)?|count|n|sd|st(?:d|dev)?|variance|end|eof"
# Among labels a row must say "total" outright; among numbers a hint is enough.
TOTAL = re.compile(rf"\W*(?:{_TOTAL})\W*(?:\(.*\))?", re.IGNORECASE)
SUMMARY = re.compile(rf"\W*(?:{_TOTAL}|{_STATISTIC})(?![\w.])", re.IGNORECASE)


def footer_start(rows: Sequence[Row], layout: Layout) -> int:
    """The position in the last rows of a file at which its footer starts, or their number."""
    start = len(rows)
    if not layout.numeric:
        return start
    for at in reversed(range(1, len(rows))):
        row = rows[at]
        if _has_word_for_number(row, layout):
            if _is_remark(row, rows[at - 1], layout):
                start = at
        elif _is_closing_label(row, rows[:at]):
            start = at
        elif row.values:
            break
    return start


def _has_word_for_number(row: Row, layout: Layout) -> bool:
    at = row.indent
    return at in layout.numeric and at in row.words and not STARTS_AS_NUMBER.match(row.cells[at])


def _is_remark(row: Row, previous: Row, layout: Layout) -> bool:
    """Whether a row that starts with a word is more than data with one faulty cell."""
    first = row.cells[row.indent]
    return bool(
        SUMMARY.match(first)
        or row.line > previous.line + 1
        or not max(layout.numeric) < len(row.cells) <= layout.width
        or (not row.values and (" " in first or len(layout.numeric) > 1))
    )


def _is_closing_label(row: Row, earlier: Sequence[Row]) -> bool:
    """Whether a row starts with a total or a lone sentence that is not one of the labels."""
    first = row.cells[row.indent]
    is_sentence = row.words == (row.indent,) and len(row.cells) == row.indent + 1 and " " in first
    return bool(is_sentence or TOTAL.fullmatch(first)) and all(
        first not in r.cells for r in earlier
    )
