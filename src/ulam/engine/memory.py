"""Refuses, before any work is done, what would not fit in memory."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from ulam.errors import InputError

_FITS_ANYWHERE = 2**27
_SHARE = 0.9
"""The rest is for Python, the data and the system."""


def require_memory(what: str, numbers: float, remedy: str) -> None:
    """Refuse to hold so many 8-byte `numbers` at once, working copies included."""
    size = 8 * min(numbers, 1e300)
    if size > _FITS_ANYWHERE and size > _SHARE * capacity():
        raise InputError(
            f"{what} would need {size / 1e9:.3g} GB of memory, and the limit here is "
            f"{_SHARE * capacity() / 1e9:.3g} GB. {remedy}"
        )


@functools.cache
def capacity() -> int:
    """The machine's memory in bytes, or less if a container or a batch system allows less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if psutil.LINUX:
        limits += [psutil.Process().rlimit(psutil.RLIMIT_AS)[0], *_group_limits()]
    return min(limit for limit in limits if limit > 0)


def _group_limits(
    groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Those of this process's control groups and their parents, in either version."""
    places = {"": (root, "memory.max"), "memory": (root / "memory", "memory.limit_in_bytes")}
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in places:
            (top, name), own = places[controller], Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # It is absent, or says "max".
                    yield int((top / folder / name).read_text())
