"""Refuses counts that make no sense, and answers too large to hold, before any work is done."""

import numbers
from typing import Any

from ulam.errors import InputError

MAX_ENTRIES = 5 * 10**8
MAX_DENSE_COPY = 2000
"""The most states of a sparse chain for which a dense working matrix (32 MB) is ever formed."""


def whole(name: str, number: Any, least: int = 0) -> int:
    """A count, which may be written as 1e12."""
    is_number = isinstance(number, numbers.Real) and not isinstance(number, bool)
    if is_number and least <= number < 2**63 and number % 1 == 0:
        return int(number)
    raise InputError(f"{name} must be a whole number from {least} to 9e18, not {number!r}.")


def require_room(what: str, rows: int, columns: int, remedy: str) -> None:
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"{what} would have {rows:,} × {columns:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}. {remedy}"
        )
