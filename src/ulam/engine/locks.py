"""Keeps locks from stalling a forked process, or a call from inside the user's function."""

import contextlib
import functools
import os
from typing import Any, TypeVar

Lock = TypeVar("Lock", bound=Any)
Value = TypeVar("Value")


def fork_safe(lock: Lock) -> Lock:
    """Make every fork wait for this re-entrant lock, which a child could never get back."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


class cached_unlocked(functools.cached_property[Value]):
    """For a value that calls the user's code. In Python 3.11, `cached_property` would hold one
    lock for all instances meanwhile, and so block that code's own threads."""

    def __set_name__(self, owner: type[Any], name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = contextlib.nullcontext()
