"""Digests of a call's data and functions, which are the same in any process.

A function's own digest covers its code. Each variable that it reads has a digest apart, so that
a counter or a cache can be told from data, and so that a message can name what has changed.
"""

import array
import dataclasses
import datetime
import functools
import hashlib
import numbers
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from ulam.engine.users_code import is_users

_PLAIN = (str, bytes, numbers.Number, np.generic, range, slice, PurePath, types.NoneType)
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_DEEPEST = 60
_MOST_KEYS_APART = 64
# In a part's path: before any part, and before one that the user named.
_PART, _USERS = "\t", "\t="


def fingerprints(subjects: Mapping[str, Any]) -> dict[str, str]:
    """A digest for each subject and each of its parts, by path."""
    walk = _Walk()
    for name, subject in subjects.items():
        walk.record(name, subject)
    return walk.found


def describe(path: str, digest: str) -> str:
    """In words, the part at this path; with its value, if it was a number."""
    subject, *names = (part.split(_PART)[0] for part in path.split(_USERS))
    is_number = digest.startswith("=") and (names or path == subject)
    was = f" (it was {digest[1:]})" if is_number else ""
    return f"the variable {names[-1]!r} of {subject}{was}" if names else f"{subject}{was}"


def _hashed(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


class _Walk:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self.seen: dict[int, tuple[object, str]] = {}

    def record(self, path: str, value: Any) -> None:
        self.found[path] = ""  # A whole is listed before its parts.
        self.found[path] = self.digest(path, value)

    def digest(self, path: str, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _PLAIN + _TIMES):
            # Text is hashed, since a function may hold a password.
            is_shown = isinstance(value, int | float | None) and not abs(value or 0) > 1e15
            return f"={value!r}" if is_shown else _hashed(value)
        if id(value) not in self.seen and path.count(_PART) < _DEEPEST:
            self.seen[id(value)] = value, "itself"
            self.seen[id(value)] = value, _hashed(*self._contents(path, value))
        return self.seen.get(id(value), (None, "deep"))[1]

    def _each(self, path: str, items: Iterable[Any]) -> list[str]:
        return [self.digest(f"{path}{_PART}{k}", item) for k, item in enumerate(items)]

    def _apart(self, prefix: str, named: Iterable[tuple[str, Any]]) -> None:
        for name, part in named:
            self.record(prefix + name, part)

    def _contents(self, path: str, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ma.MaskedArray):
            return self._each(path, [value.data, value.mask])
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                return self._each(path, [value.ravel().tolist(), value.shape])
            raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return [value.dtype.str, value.shape, hashlib.sha256(raw.data).hexdigest()]
        if isinstance(value, list | tuple | deque | array.array | bytearray):
            is_flat = set(map(type, value)) <= {int, float, str}
            return [list(value)] if is_flat else self._each(path, value)
        if isinstance(value, set | frozenset):
            return sorted(_Walk().digest("", member) for member in value)
        if isinstance(value, dict | types.MappingProxyType):
            if len(value) > _MOST_KEYS_APART or not all(isinstance(key, str) for key in value):
                return self._each(path, [list(value), list(value.values())])
            self._apart(path + _USERS, value.items())
            return list(value)
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_names, *self._each(path, value.co_consts)]
        if isinstance(value, types.FunctionType):
            return self._function(path, value)
        if isinstance(value, types.MethodType):
            return self._each(path, [value.__func__, value.__self__])
        if isinstance(value, functools.partial):
            return self._each(path, [value.func, value.args, value.keywords])
        if isinstance(value, staticmethod | classmethod):
            return self._each(path, [value.__func__])
        if isinstance(value, property):
            return self._each(path, [value.fget])
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, type):
            for cls in value.__mro__:
                members = vars(cls).items() if is_users(cls.__module__) else ()
                own = ((n, m) for n, m in members if n == "__call__" or not n.startswith("__"))
                self._apart(f"{path}{_PART}{cls.__name__}{_USERS}", own)
            return [value.__qualname__]
        if hasattr(kind, "to_numpy"):
            labels = [np.asarray(getattr(value, axis, ())) for axis in ("index", "columns")]
            return self._each(path, [np.asarray(value), *labels])
        return self._instance(path, value)

    def _function(self, path: str, function: types.FunctionType) -> list[Any]:
        if not is_users(function.__globals__.get("__name__")):
            return [function.__qualname__, *self._each(path, [vars(function).get("__wrapped__")])]
        code, names = function.__code__, dict.fromkeys(_names(function.__code__))
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            read[name] = cell.cell_contents if cell != types.CellType() else None
        self._apart(path + _USERS, read.items())
        for module in read.values():
            if isinstance(module, types.ModuleType) and is_users(module.__name__):
                used = ((name, vars(module)[name]) for name in names if name in vars(module))
                self._apart(f"{path}{_USERS}{module.__name__}.", used)
        self._apart(path + _USERS, (function.__kwdefaults__ or {}).items())
        parameters = code.co_varnames[: code.co_argcount][::-1]
        self._apart(
            path + _USERS, zip(parameters, (function.__defaults__ or ())[::-1], strict=False)
        )
        return self._each(path, [code])

    def _instance(self, path: str, value: Any) -> list[Any]:
        kind = type(value)
        held = dict(getattr(value, "__dict__", {}))
        if dataclasses.is_dataclass(value):
            held |= {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
        slots = (
            n for n in dir(kind) if isinstance(getattr(kind, n, 0), types.MemberDescriptorType)
        )
        if is_users(kind.__module__) or kind is types.SimpleNamespace:
            held |= {name: getattr(value, name, None) for name in slots if name != "__dict__"}
            self._apart(path + _USERS, held.items())
        elif kind.__module__.startswith("ulam."):
            self._apart(path + _PART, held.items())
        else:
            # A library's object is known by its arrays and functions. The rest is its own affair.
            telling = (np.ndarray, types.FunctionType)
            self._apart(
                path + _PART, (item for item in held.items() if isinstance(item[1], telling))
            )
        name = getattr(value, "__name__", None) if callable(value) else None
        return self._each(path, [kind, name if isinstance(name, str) else None])


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
