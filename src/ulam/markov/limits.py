"""Refuses counts that make no sense, and answers too large to hold, before any work is done."""

from typing import Any

from ulam.engine.memory import require_memory
from ulam.errors import InputError, require_count

MAX_ENTRIES = 5 * 10**8
MAX_DENSE_COPY = 2000
"""The most states of a sparse chain for which a dense working matrix (32 MB) is ever formed."""


def whole(name: str, number: Any, least: int = 0) -> int:
    """A count that the kernels' 64-bit integers can hold."""
    # Only a number that is too large is told of the upper limit.
    return require_count(name, require_count(name, number, least), least, 2**63 - 1)


def require_room(what: str, rows: int, columns: int, remedy: str, copies: int = 1) -> None:
    """For an array of which the work holds so many `copies` at once."""
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"{what} would have {rows:,} × {columns:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}. {remedy}"
        )
    require_memory(what, rows * columns * copies, remedy)
