"""Reading a table from a file or from standard input."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ulam.errors import InputError, did_you_mean, require_choice
from ulam.tables.body import Format
from ulam.tables.bulk import text_table
from ulam.tables.delimited import BYTES_EXAMINED, SPACES, find_separator, split
from ulam.tables.grid import TextTable
from ulam.tables.records import Record
from ulam.tables.table import Table
from ulam.tables.workbooks import SIGNATURES, read_sheet

# Digits give a detector little to go on: left to judge by language, it reads "µV" as Chinese.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES}
LONGEST_LINE = 5_000_000
FRACTION_BAR = re.compile(rb"(?<=\d)/(?=\d)")


def read_table(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    dates: str | None = None,
    sheet: str | int | None = None,
) -> Table:
    """Read a table from a text file or a workbook.

    Every option is inferred by default. Where a file is ambiguous, the error names the one
    that settles it.

    Parameters
    ----------
    path
        The file, or ``"-"`` for standard input.
    separator
        One character, ``"tab"``, or ``"space"`` for any run of white space.
    decimal
        The decimal mark, ``"."`` or ``","``. The other one then marks thousands.
    header
        The number of the line that names the columns, counting from 1; 0 if none does.
    dates
        ``"dmy"``, ``"mdy"`` or ``"ymd"``: the order in dates such as 01/02/24.
    sheet
        A sheet's name, or its number counting from 1. By default, the first with numbers.
    """
    content, form, notes = _open(path, Format(separator, decimal, header, dates), sheet)
    if not isinstance(content, bytes):
        return TextTable(iter(content), form, notes)
    separator = form.separator or find_separator(content, decimal, header)
    return text_table(content, separator, replace(form, separator=separator))


def read_records(
    path: str | PathLike[str], form: Format, sheet: str | int | None = None
) -> tuple[Iterable[Record], Format, Sequence[str]]:
    """The cells of a file that is not laid out in named columns, such as a matrix, and notes."""
    content, form, notes = _open(path, form, sheet)
    if not isinstance(content, bytes):
        return content, form, notes
    if content.lstrip().startswith(b"[["):  # as Python prints a matrix
        content = content.translate(None, b"[]")
    plain = FRACTION_BAR.sub(b"", content[:BYTES_EXAMINED])  # so that 1/3 counts as a number
    separator = form.separator or find_separator(plain, form.decimal, form.header)
    return split(content, separator), replace(form, separator=separator), notes


def _open(
    path: str | PathLike[str], form: Format, sheet: str | int | None
) -> tuple[bytes | Iterable[Record], Format, Sequence[str]]:
    """UTF-8 text or a sheet's records, with the checked options and any notes."""
    separator, decimal, header, dates = form.separator, form.decimal, form.header, form.dates
    if separator is not None:
        separator = SEPARATOR_NAMES.get(separator, separator)
        if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                f"separator must be one character, 'tab' or 'space', not {separator!r}."
            )
    if decimal is not None:
        require_choice("decimal", decimal, ".,")
    if dates is not None:
        require_choice("dates", dates, ("dmy", "mdy", "ymd"))
    if header is not None and (type(header) is not int or header < 0):
        raise InputError(f"header must be a line number, or 0 for no header, not {header!r}.")

    source = "Standard input" if path == "-" else repr(str(path))
    content = sys.stdin.buffer.read() if path == "-" else _read_file(Path(path).expanduser())
    if not content:
        raise InputError(f"{source} is empty.")
    if content.startswith(SIGNATURES):
        records, notes = read_sheet(content, source, sheet, decimal)
        return records, replace(form, separator=None), notes
    if sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheet {sheet!r}.")
    for start in range(0, len(content) - LONGEST_LINE, LONGEST_LINE):
        if all(content.find(end, start, start + LONGEST_LINE) < 0 for end in b"\n\r"):
            raise InputError(
                f"{source} has a line of over {LONGEST_LINE:,} bytes. Give each row a line."
            )
    return _as_utf8(content, source), replace(form, separator=separator), ()


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        suggestion = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"There is no file {str(path)!r}.{suggestion}") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


def _as_utf8(content: bytes, source: str) -> bytes:
    if content.isascii() and b"\0" not in content:
        return content

    from charset_normalizer import from_bytes

    # With a sample of one character, the first encoding that decodes the whole text is taken.
    match = from_bytes(
        content,
        cp_isolation=ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=1.0,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(
            f"{source} has binary content, but is not a workbook. Save it as CSV, in UTF-8."
        )
    return match.output()
