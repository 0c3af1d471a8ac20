"""Where the table lies among titles, preambles, units and comments."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from ulam.errors import InputError
from ulam.tables.cells import STARTS_AS_NUMBER, UNIT, option
from ulam.tables.records import COMMENT, TAG, Row


@dataclass(frozen=True)
class Layout:
    """The table as it appears from the top of the file."""

    header: Row | None
    body: list[Row]
    """The first rows of data."""
    numeric: tuple[int, ...]
    """The positions at which a typical row has values."""
    above: list[Row]

    @cached_property
    def width(self) -> int:
        if self.header:
            return len(self.header.cells)
        return max(len(row.cells) for row in self.body if row.values == self.numeric)

    @cached_property
    def indent(self) -> int:
        """The number of empty columns to the left of the table."""
        return min(row.indent for row in ([self.header] if self.header else []) + self.body)


def find_layout(rows: list[Row], header: int | None, spaced: bool) -> Layout:
    """Find a typical row of data, and look upwards from it for the names.

    ``spaced`` says that spaces separate the cells, so that any sentence has several.
    """
    plain = [row for row in rows if not row.is_comment]
    if not any(row.values for row in plain):  # perhaps every row starts with a tag such as #12
        plain = [
            row for row in rows if not row.is_comment or (row.values and TAG.match(row.cells[0]))
        ]
    if not plain:
        raise InputError("There is no table: the input is empty, or holds only comments.")
    typical = _typical_row([row for row in plain if row.line != header] or plain)
    upper = [row for row in plain if row.line <= typical.line]
    start = _first_of_data(upper, spaced)

    names: Row | None = None
    if header:
        if rows[0].line != header:
            raise InputError(f"There are no names at {option('header', header)}: it is empty.")
        names = _uncommented(rows[0], spaced)
    elif header is None:
        comments = [
            _uncommented(row, spaced) for row in rows if row.is_comment and row.line < start.line
        ]
        names = (
            _names_row(_below_settings(upper, start), typical, spaced)
            or _names_row([row for row in comments if _same_width(row, typical)], typical, spaced)
            or _mixed_names_row(start, typical)
            or (None if typical.values else typical)
        )

    body = [row for row in plain if row.line > (names.line if names else start.line - 1)]
    has_units = False
    while names and body and typical.values and _extends_header(body[0], typical, has_units):
        has_units |= _is_units(body.pop(0))
    above = [row for row in plain if row.line < (names or start).line]
    return Layout(names and _without_caption(names, typical, spaced), body, typical.values, above)


def _typical_row(rows: list[Row]) -> Row:
    """The first row with the prevailing pattern of values or, among mere text, of cells."""
    votes = Counter[tuple[tuple[int, ...], bool]]()
    for row in rows:
        votes[_pattern(row)] += len(row.values) * row.weight
    pattern, count = votes.most_common(1)[0]
    if not count:
        width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        return next(row for row in rows if len(row.cells) >= width)

    # Settings such as "Gain, 10" share their pattern with labelled data. They are told apart
    # by the empty line and the header between them, and the longer section is the table,
    # unless the header is only repeated.
    sections: list[list[Row]] = [[]]
    for previous, row in zip([rows[0], *rows], rows, strict=False):
        if _pattern(row) == pattern:
            sections[-1].append(row)
        elif not row.values and row.line > previous.line + 1:
            sections.append([])
    first = next(section[0] for section in sections if section)
    top = [row.cells for row in rows if row.line < first.line and not row.values][-1:]
    is_continued = any([row.cells] == top for row in rows if row.line > first.line)
    return max(reversed(sections), key=len)[0] if first.words and not is_continued else first


def _pattern(row: Row) -> tuple[tuple[int, ...], bool]:
    return row.values, row.words[:1] == (0,)


def _first_of_data(upper: list[Row], spaced: bool) -> Row:
    """The top of the run of rows that ends in the typical one, supposing there is no header."""
    typical = start = upper[-1]
    for row in reversed(upper[:-1]):
        fits = _same_width(row, typical) or not (spaced or set(row.words) & set(typical.values))
        if not fits or (row.words and not row.values):
            break
        start = row
    return start


def _below_settings(upper: list[Row], start: Row) -> list[Row]:
    """The rows above the typical one, up to any setting such as "Points, 3" over the data."""
    numeric = set(upper[-1].values)
    settings = [
        at
        for at, row in enumerate(upper)
        if row.line < start.line and row.words[:1] == (0,) and numeric >= {0, *row.values} > {0}
    ]
    return upper[max(settings, default=-1) + 1 : -1]


def _names_row(above: list[Row], typical: Row, spaced: bool) -> Row | None:
    """The nearest row of words that is neither a title, nor units or data under another."""

    def could_name(row: Row) -> bool:
        row = _without_caption(row, typical, spaced)
        if spaced:
            return _same_width(row, typical)
        return len(row.cells) >= min(len(typical.cells), typical.indent + 2)

    def is_data(row: Row) -> bool:
        return any(
            STARTS_AS_NUMBER.match(row.cells[at])
            or row.cells[at : at + 1] == typical.cells[at : at + 1]
            for at in row.words
        )

    def named(row: Row) -> int:
        return len(set(row.words) & set(typical.values))

    def has_values(row: Row) -> bool:  # those past an empty column are a note beside the table
        return bool(row.values) and row.values[0] <= len(typical.cells)

    if not typical.values:
        return None
    candidates = [row for row in above if row.words and not has_values(row) and could_name(row)]
    is_stacked = len(candidates) > 2 and candidates[-1].line == candidates[-3].line + 2
    if is_stacked and _is_units_under(*candidates[-3:-1]):
        candidates.pop()  # Origin and loggers write names, units and then comments
    while len(candidates) > 1:
        upper, lower = candidates[-2:]
        is_shorter = len(upper.cells) >= len(typical.cells) > len(lower.cells)
        is_empty = named(upper) > named(lower) == 0
        if not (_is_units_under(upper, lower) or is_data(lower) or is_shorter or is_empty):
            break
        candidates.pop()
    return candidates[-1] if candidates else None


def _is_units_under(upper: Row, lower: Row) -> bool:
    """Two known units are enough under a full row of distinct names."""
    if lower.line != upper.line + 1:
        return False
    known = [cell for cell in lower.cells if UNIT.fullmatch(cell)]
    is_full = len(set(upper.cells) - {""}) == len(upper.cells) == len(lower.cells)
    return _is_units(lower) or (is_full and len(known) > 1 and max(map(len, known)) > 1)


def _mixed_names_row(start: Row, typical: Row) -> Row | None:
    """A header with numbers among its names, as in "from, 1, 2" above a matrix."""
    has_word_over_value = set(start.words) & set(typical.values)
    counts_columns = len(start.cells) > 2 and start.cells == [
        "",
        *map(str, range(len(start.cells) - 1)),
    ]
    return start if has_word_over_value or counts_columns else None


def _extends_header(row: Row, typical: Row, has_units: bool) -> bool:
    """Whether a row under the names holds units or comments, and no number that is data."""
    numeric = set(typical.values)
    words = [row.cells[at] for at in row.words if at in numeric]
    is_text = numeric.isdisjoint(row.values) and not any(map(STARTS_AS_NUMBER.match, words))
    return (is_text and len(words) + has_units > 1) or _is_units(row)


def _is_units(row: Row) -> bool:
    has_unit = bool(row.words) or row.cells.count("-") > 1  # a dash says "no unit"
    return has_unit and not row.values and all(UNIT.fullmatch(row.cells[at]) for at in row.words)


def _same_width(row: Row, typical: Row) -> bool:
    return len(row.cells) == len(typical.cells)


def _uncommented(row: Row, spaced: bool) -> Row:
    first = COMMENT.sub("", row.cells[0], count=1) if row.is_comment else row.cells[0]
    return Row.of(row.line, row.cells[1:] if spaced and not first else [first, *row.cells[1:]])


def _without_caption(row: Row, typical: Row, spaced: bool) -> Row:
    """Drop the first word of "Data: y x"."""
    if spaced and len(row.cells) == len(typical.cells) + 1 and row.cells[0].endswith(":"):
        return replace(row, cells=row.cells[1:])
    return row
