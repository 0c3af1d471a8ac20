"""Refuses, before any work is done, what would not fit in memory."""

import functools
from pathlib import Path

from ulam.errors import InputError

_FITS_ANYWHERE = 2**27
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(what: str, numbers: float, remedy: str) -> None:
    """Refuse to hold so many 8-byte `numbers` at once, working copies included."""
    if 8 * numbers > _FITS_ANYWHERE and 8 * numbers > capacity():
        raise InputError(
            f"{what} would need {8 * numbers / 1e9:,.3g} GB of memory, and this machine has "
            f"{capacity() / 1e9:,.3g} GB. {remedy}"
        )


@functools.cache
def capacity() -> int:
    """The machine's memory in bytes, or its container's."""
    import psutil

    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdecimal, limits))])
