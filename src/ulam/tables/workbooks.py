"""Records from a sheet of a workbook (xlsx, xls, xlsb or ods)."""

import io
from datetime import timedelta

from ulam.errors import InputError, did_you_mean, listed
from ulam.tables.cells import NUMBER, option
from ulam.tables.layout import Record

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip and OLE containers


def read_sheet(
    content: bytes, source: str, sheet: str | int | None, decimal: str | None
) -> tuple[list[Record], list[str]]:
    """The chosen sheet, else the first with anything on it, and a note if there are others."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is None:
            visible = [
                s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
            ]
            names = [
                name
                for name in visible
                if book.get_sheet_by_name(name, load_merged_cells=False).height
            ]
        else:
            names = [_sheet_name(book.sheet_names, sheet)]
        rows = (
            book.get_sheet_by_name(names[0], load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            if names
            else []
        )
    except CalamineError as error:
        raise InputError(
            f"{source} is not a readable workbook ({error}). Save it as CSV."
        ) from None
    notes = [
        f"Read the sheet {names[0]!r}. For another, pass {option('sheet', other)}."
        for other in names[1:2]
    ]
    records = [(n, [_text(cell, decimal) for cell in row]) for n, row in enumerate(rows, start=1)]
    return records, notes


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
