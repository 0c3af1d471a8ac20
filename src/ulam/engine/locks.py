"""Locks that a forked process never inherits in the hands of a thread that it lacks."""

import os
from typing import Any, TypeVar

Lock = TypeVar("Lock", bound=Any)


def fork_safe(lock: Lock) -> Lock:
    """Make every fork wait for this lock, which must be re-entrant and live for ever."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
