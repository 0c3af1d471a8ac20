"""Records from a sheet of a workbook (xlsx, xls, xlsb or ods)."""

import io
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ulam.errors import InputError, did_you_mean, listed
from ulam.tables.cells import NUMBER, option
from ulam.tables.records import Record

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip and OLE containers
MOST_CELLS = 20_000_000


def read_sheet(
    content: bytes, source: str, sheet: str | int | None, decimal: str | None
) -> tuple[Iterable[Record], list[str]]:
    """The chosen sheet, else the first with numbers on it, and a note if there are others."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    has_merges = b"opendocument" not in content[:100]  # calamine cannot list those of an ods file
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: _rows(book, name, has_merges)
            for name in (names if sheet is None else [_sheet_name(book.sheet_names, sheet)])
        }
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{source} is not a readable workbook ({error}). Save it as CSV."
        ) from None
    filled = [name for name, rows in sheets.items() if rows]
    if not filled:
        raise InputError(f"{source} has nothing on the sheet {listed(map(repr, sheets), 'or')}.")
    # A cover sheet has no numbers. The sort is stable, so the order is otherwise kept.
    chosen, *others = sorted(filled, key=lambda name: not _has_number(sheets[name]))
    notes = [
        f"Read the sheet {chosen!r}. For another, pass {option('sheet', other)}."
        for other in others[:1]
    ]
    rows = enumerate(sheets[chosen], start=1)
    return ((n, [_text(cell, decimal) for cell in row]) for n, row in rows), notes


def _rows(book: "CalamineWorkbook", name: str, has_merges: bool) -> list[list[Any]]:
    """A sheet's cells from A1. Text that is merged downwards is repeated in each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    height, width = (last + 1 for last in sheet.end or (-1, -1))
    if height * width > MOST_CELLS:
        raise InputError(
            f"The sheet {name!r} spans {height:,} rows and {width:,} columns, and the limit is "
            f"{MOST_CELLS:,} cells. Delete any stray cell, or save it as CSV."
        )
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else ():
        if top < height and left == right < width and isinstance(rows[top][left], str):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _has_number(rows: Iterable[Iterable[object]]) -> bool:
    return any(isinstance(cell, int | float) for row in rows for cell in row)


def _sheet_name(names: list[str], sheet: str | int) -> str:
    by_key = {str(number): name for number, name in enumerate(names, start=1)}
    by_key |= {name.casefold(): name for name in names}
    if found := by_key.get(str(sheet).casefold()):
        return found
    raise InputError(
        f"There is no sheet {sheet!r}. The workbook has {listed(map(repr, names))}, "
        f"numbered from 1.{did_you_mean(str(sheet), names)}"
    )


def _text(cell: object, decimal: str | None) -> str:
    """A cell as text that reads back exactly, since sheets also hold numbers typed as text."""
    if isinstance(cell, timedelta):
        hours, rest = divmod(cell, timedelta(hours=1))
        return f"{hours}:{str(rest).partition(':')[2]}" if hours >= 0 else f"-{_text(-cell, None)}"
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    if "." in text and NUMBER[","].fullmatch(text):
        text += "0"  # 1.234 could be taken for thousands
    return text.replace(".", decimal or ".")
