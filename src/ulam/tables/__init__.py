"""Tables and columns of numbers, from files, data frames and arrays."""

from ulam.tables.columns import Column, as_column, as_labels
from ulam.tables.files import read_table
from ulam.tables.rows import Rows, complete_rows
from ulam.tables.sources import as_table, is_table
from ulam.tables.table import Table
from ulam.tables.time_scale import TimeScale

__all__ = [
    "Column",
    "Rows",
    "Table",
    "TimeScale",
    "as_column",
    "as_labels",
    "as_table",
    "complete_rows",
    "is_table",
    "read_table",
]
