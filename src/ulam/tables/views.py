"""What a user's function is given in place of a table."""

from collections.abc import Callable
from typing import Any


class Columns:
    """Has `table["x"]`, `table.x` and `len(table)`, and fetches only the columns that are read."""

    def __init__(self, fetch: Callable[[str], Any], rows: int) -> None:
        self._fetch, self._rows = fetch, rows

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("Only a column's name can index this table, as in table['x'].")
        return self._fetch(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._fetch(name)

    def __len__(self) -> int:
        return self._rows
