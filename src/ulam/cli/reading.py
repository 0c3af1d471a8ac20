"""The options that say how to read a table."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

import ulam
from ulam.cli.invocation import reads
from ulam.cli.options import option

if TYPE_CHECKING:
    from ulam.tables import Table

TablePath = Annotated[
    str, typer.Argument(metavar="TABLE", help="A text table or a workbook; - for standard input.")
]


@dataclass(frozen=True)
class Reading:
    separator: Annotated[str | None, option("CHAR", "The separator, or tab, or space.")] = None
    decimal: Annotated[str | None, option(".|,", "The decimal mark.")] = None
    header: Annotated[int | None, option("LINE", "The line of column names; 0 for none.")] = None
    dates: Annotated[str | None, option("dmy|mdy|ymd", "The order in a date like 01/02/24.")] = None
    sheet: Annotated[str | None, option("NAME", "The workbook's sheet, by name or number.")] = None

    def read(self, path: str) -> "Table":
        return ulam.read_table(reads(path), **dataclasses.asdict(self))
