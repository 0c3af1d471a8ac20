"""Records from delimited text, and the choice of its separator."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from ulam.errors import InputError
from ulam.tables.cells import UNIT, is_value
from ulam.tables.layout import find_layout
from ulam.tables.records import COMMENT, Record, Row, leading_rows

SPACES, WIDE_SPACES, LATEX, ONE_COLUMN = " ", "  ", "&", "\0"
SEPARATORS = ("\t", ";", "|", ",", LATEX, SPACES, WIDE_SPACES, ONE_COLUMN)  # the first wins a tie
BYTES_EXAMINED = 1_000_000

# Quoted text, or a word with any bracketed unit after it, or bracketed text.
_BRACKETED = r"[(\[][^)\]]{0,80}[)\]](?!\S)"
WORD = re.compile(rf'"((?:[^"]|"")*+)"|({_BRACKETED}|\S+(?: {_BRACKETED})?)')
REMARK = re.compile(r'(?<=\S)\s++#\s[^"]{0,200}$')
NUMBER_AND_WORD = re.compile(r"[\d.,]+\s([^\W\d]\w*)")
# R's write.table gives the column of row names no place in the header: quoted, or between tabs.
ROW_NAMES = re.compile(rb'".*"\r?\n(?:"1"|"[^"\n]*".[-\d])|\w.*\n[A-Za-z][^\t\n]*\t.*\d\r?\n')
DECLARED_SEPARATOR = re.compile(rb'"?sep=([ -~\t])"?[\r\n]')  # Excel's convention
LATEX_MARKUP = re.compile(
    r"\\\\|\$|\\(?:hline|\w+rule|centering)\b|\\(?:begin|end|caption|label).*"
)


def split(text: bytes, separator: str) -> Iterator[Record]:
    """The records of UTF-8 text, each with the line on which it starts."""
    lines: Iterator[tuple[int, str]]
    lines = enumerate(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8"), start=1)
    if DECLARED_SEPARATOR.match(text):
        next(lines)
    if separator == LATEX:
        lines = ((n, LATEX_MARKUP.sub("", line).replace(r"\pm", "±")) for n, line in lines)
    records = _spaced(lines, separator) if is_spaced(separator) else _separated(lines, separator)
    if not ROW_NAMES.match(text):
        return records
    (line, names), *first = [record for _, record in zip(range(2), records, strict=False)]
    unnamed = [""] * any(len(cells) == len(names) + 1 and cells[-1].strip() for _, cells in first)
    return chain([(line, unnamed + names)], first, records)


def is_spaced(separator: str | None) -> bool:
    return separator in (SPACES, WIDE_SPACES)


def find_separator(text: bytes, decimal: str | None, header: int | None) -> str:
    """The separator under which the top of the text looks most like a table."""
    if declared := DECLARED_SEPARATOR.match(text):
        return declared[1].decode()
    top = text[:BYTES_EXAMINED]
    present = [s for s in SEPARATORS if s == ONE_COLUMN or s.encode() in top]
    if "\t" in present and SPACES not in present:
        present.insert(-1, SPACES)  # runs of tabs may only line the columns up
    if decimal == "," and "," in present and b'"' not in top:
        present.remove(",")
    return max(present, key=lambda separator: _merit(text, separator, header))


def _merit(text: bytes, separator: str, header: int | None) -> tuple[int, ...]:
    """How many rows fit the layout; then how many digits make values, and how few rows misfit."""
    rows: list[Row] = []
    spaced = is_spaced(separator)
    with suppress(InputError):  # an unclosed quote is reported if this separator wins
        rows.extend(leading_rows(split(text, separator), header))
    try:
        layout = find_layout(rows, header, spaced)
    except InputError:
        return (-1,)
    width = layout.width
    fitting = [
        r for r in layout.body if len(r.cells) == width or (len(r.cells) < width and not spaced)
    ]
    if not layout.numeric:
        is_ended = re.match(rb".*%b\r?\n" % re.escape(separator.encode()), text) is not None
        is_table = (width > 1 or is_ended) and not spaced and 2 * len(fitting) >= len(layout.body)
        return int(is_table), int(separator == ONE_COLUMN)
    if width == 1 and _ends_in_labels(fitting):
        return (-1,)
    numeric = set(layout.numeric)
    clean = [row for row in fitting if row.values and numeric.isdisjoint(row.words)]
    digits = sum(sum(map(str.isdigit, row.cells[at])) for row in clean for at in row.values)
    names = layout.header.cells if layout.header else []
    is_named = bool(names) and all(names[at : at + 1] != [""] for at in layout.numeric if at)
    return sum(row.weight for row in clean) + is_named, digits, len(fitting) - len(layout.body)


def _ends_in_labels(rows: list[Row]) -> bool:
    """Whether "1 sun" and "2 rain" are two columns, though each looks like a number and a unit."""
    words = {match[1] for row in rows if (match := NUMBER_AND_WORD.fullmatch(row.cells[0]))}
    return len(words) > 1 and not all(map(UNIT.fullmatch, words))


def _separated(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[Record]:
    for number, line in lines:
        if '"' not in line:
            yield number, line.split(separator)
            continue
        rest = () if COMMENT.match(line) else _continuation(lines, number, line, separator)
        try:
            yield (
                number,
                next(csv.reader(chain([line], rest), delimiter=separator, skipinitialspace=True)),
            )
        except csv.Error:
            raise _unclosed_quote(number) from None


def _continuation(
    lines: Iterator[tuple[int, str]], number: int, first: str, separator: str
) -> Iterator[str]:
    """Further lines of a quoted cell. A stray quote must not swallow rows of data."""
    before = first[: first.rindex('"')].split(separator)[:-1]
    pattern = [is_value(cell.strip()) for cell in before]
    for _, line in lines:
        cells = [is_value(cell.strip()) for cell in line.split(separator)]
        if any(pattern) and cells[: len(pattern)] == pattern:
            break
        yield line
    raise _unclosed_quote(number)


def _unclosed_quote(line: int) -> InputError:
    return InputError(f'A quote (") opens at line {line} and is not closed. Close or remove it.')


def _spaced(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[Record]:
    for number, line in lines:
        if "#" in line and not COMMENT.match(line):
            line = REMARK.sub("", line)
        line = line.replace(" ± ", "±").replace(" +/- ", "±")
        if separator == WIDE_SPACES:
            yield number, re.split(r"\s\s+|\t", line.strip())
        elif '"' in line or "(" in line or "[" in line:
            yield number, [quoted.replace('""', '"') or bare for quoted, bare in WORD.findall(line)]
        else:
            yield number, line.split() or [""]
