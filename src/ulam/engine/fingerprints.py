"""Digests of a call's data and functions, which are the same in any process.

A function's own digest covers its code. Each variable that it reads has a digest apart, so that
a counter or a cache can be told from data, and so that a message can name what has changed.
"""

import array
import contextlib
import datetime
import dis
import functools
import hashlib
import numbers
import sys
import types
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from ulam.engine.users_code import is_users

_PLAIN = (str, bytes, numbers.Number, range, slice, PurePath, types.NoneType)
_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_DEEPEST = 60
_MOST_KEYS_APART = 64
# In a part's path: before any part, and before one that the user named.
_PART, _USERS = "\t", "\t="

# Another library's objects may hold start times and handles, so only arrays and functions count.
_NUMERICAL = ("ulam", "numpy", "scipy")
# Their objects, such as a bound `dict.get`, show what they hold only to pickle.
_REDUCIBLE = ("builtins", "operator", "functools")


def fingerprints(subjects: Mapping[str, Any]) -> dict[str, str]:
    """A digest for each subject and each of its parts, by path."""
    (walk := _Walk()).apart("", subjects)
    return walk.found


def objects_in(subjects: Mapping[str, Any]) -> list[object]:
    """All that their digests take in, apart from plain values."""
    (walk := _Walk()).apart("", subjects)
    return [value for value, _ in walk.seen.values()]


def describe(path: str, digest: str) -> str:
    """In words, the part at this path; with its value, if it was a number."""
    subject, *names = (part.split(_PART)[0] for part in path.split(_USERS))
    is_number = digest.startswith("=") and path.endswith([subject, *names][-1])
    was = f" (it was {digest[1:]})" if is_number else ""
    return f"the variable {names[-1]!r} of {subject}{was}" if names else f"{subject}{was}"


def _hashed(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]


class _Walk:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self.seen: dict[int, tuple[object, str]] = {}

    def apart(self, prefix: str, named: Mapping[str, Any]) -> None:
        for name, part in list(named.items()):
            self.found[prefix + name] = ""  # A whole is listed before its parts.
            self.found[prefix + name] = self.digest(prefix + name, part)

    def digest(self, path: str, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _PLAIN + _TIMES):
            # Text is hashed, since a function may hold a password.
            is_shown = isinstance(value, int | float | None) and not abs(value or 0) > 1e15
            return f"={value!r}" if is_shown else _hashed(value)
        if id(value) not in self.seen and path.count(_PART) < _DEEPEST:
            self.seen[id(value)] = value, "itself"
            if is_users(type(value).__module__) or type(value) is types.SimpleNamespace:
                self.apart(path + _USERS, _attributes(value))
                self.apart(path + _PART, {"class": type(value)})
            self.seen[id(value)] = value, _hashed(*self._contents(path, value))
        return self.seen.get(id(value), (None, "deep"))[1]

    def _each(self, path: str, *items: Any) -> list[str]:
        return [self.digest(f"{path}{_PART}{k}", item) for k, item in enumerate(items)]

    def _contents(self, path: str, value: Any) -> list[Any]:
        match value:
            case np.ma.MaskedArray():
                return self._each(path, value.data, value.mask)
            case np.ndarray() if value.dtype.hasobject:
                return self._each(path, value.ravel().tolist(), value.shape)
            case np.ndarray():
                raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
                return [str(value.dtype), value.shape, hashlib.sha256(raw.data).hexdigest()]
            case list() | tuple() | deque() | array.array() | bytearray():
                items = list(value)
                is_flat = set(map(type, items)) <= {int, float, str}
                return items if is_flat else self._each(path, *items)
            case set() | frozenset():
                return sorted(_Walk().digest("", member) for member in list(value))
            case dict() | types.MappingProxyType():
                return self._mapping(path, value)
            case types.CodeType():
                return self._code(path, value)
            case types.FunctionType():
                return self._function(path, value)
            case types.MethodType():
                return self._each(path, value.__func__, value.__self__)
            case functools.partial():
                return self._each(path, value.func, value.args, value.keywords)
            case staticmethod() | classmethod():
                return self._each(path, value.__func__)
            case property():
                return self._each(path, value.fget)
            case types.ModuleType():
                return [value.__name__]
            case type():
                for cls in filter(lambda cls: is_users(cls.__module__), value.__mro__):
                    self.apart(f"{path}{_PART}{cls.__name__}{_USERS}", _members(cls))
                return [value.__qualname__]
        if hasattr(type(value), "to_numpy"):
            labels = [np.asarray(getattr(value, axis, ())) for axis in ("index", "columns")]
            return self._each(path, np.asarray(value), *labels)
        return self._instance(path, value)

    def _mapping(self, path: str, mapping: Mapping[Any, Any]) -> list[Any]:
        entries, default = dict(mapping), getattr(mapping, "default_factory", None)
        if len(entries) > _MOST_KEYS_APART or not all(isinstance(key, str) for key in entries):
            return self._each(path, default, list(entries), list(entries.values()))
        self.apart(path + _USERS, entries)
        return self._each(path, default, list(entries))

    def _code(self, path: str, code: types.CodeType) -> list[Any]:
        """Blind to comments, the docstring and the names of local variables."""
        steps = [
            (
                step.opname,
                code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.arg,
            )
            for step in dis.get_instructions(code)
        ]
        return [code.co_names, code.co_freevars, *self._each(path, steps)]

    def _function(self, path: str, function: types.FunctionType) -> list[Any]:
        code, scope = function.__code__, function.__globals__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        read = {name: cell.cell_contents for name, cell in cells if cell != types.CellType()}
        if not is_users(scope.get("__name__")):
            self.apart(path + _PART, read)
            return [function.__qualname__, *self._each(path, vars(function).get("__wrapped__"))]
        steps = [step for step in _instructions(code) if step.opcode in dis.hasname]
        source = {"LOAD_GLOBAL": scope, "LOAD_NAME": scope, "IMPORT_NAME": sys.modules}
        for step in steps:
            if step.argval in source.get(step.opname, ()):
                read[step.argval] = source[step.opname][step.argval]
        parameters = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(parameters[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        read |= vars(function) | defaults
        self.apart(path + _USERS, read | _in_modules(read.values(), [s.argval for s in steps]))
        return [list(defaults), *self._each(path, code)]

    def _instance(self, path: str, value: Any) -> list[Any]:
        module = str(type(value).__module__)
        library, held = module.partition(".")[0], _attributes(value)
        if library not in _NUMERICAL:
            held = {n: v for n, v in held.items() if isinstance(v, np.ndarray | types.FunctionType)}
        if module.startswith("scipy.interpolate"):
            held.pop("_data", None)  # FITPACK's work space, which is partly uninitialised.
        # A generator that was given no seed starts elsewhere in each process.
        if not (is_users(module) or module.startswith("numpy.random")):
            self.apart(path + _PART, held)
        reduced = None
        if library in _REDUCIBLE:
            with contextlib.suppress(TypeError):
                reduced = value.__reduce__()
        name = getattr(value, "__name__", None) if callable(value) else None
        return self._each(path, type(value), name if isinstance(name, str) else None, reduced)


def _attributes(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, {})
    return {**(in_dict or {}), **in_slots}


def _members(cls: type) -> dict[str, Any]:
    """Without Python's own entries, such as its docstring and first line."""
    return {n: m for n, m in vars(cls).items() if not n.startswith("__") or callable(m)}


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _in_modules(values: Iterable[Any], names: Collection[str]) -> dict[str, Any]:
    """What these names stand for in the user's modules among the values, and in theirs."""
    found: dict[str, Any] = {}
    for module in (queue := list(values)):
        if isinstance(module, types.ModuleType) and is_users(module.__name__):
            for name in names:
                if name in vars(module) and (full := f"{module.__name__}.{name}") not in found:
                    found[full] = vars(module)[name]
                    queue.append(found[full])
    return found
