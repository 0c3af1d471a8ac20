"""Turns trees of plain values, arrays and `stored` classes into JSON with arrays, and back.

Decoding builds nothing but these, and checks each field against its annotation.
"""

import functools
import inspect
import math
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ulam.errors import InputError

TAG = "$type"
ARRAY_KINDS = "biuf"

Class = TypeVar("Class", bound=type)
Upgrade: TypeAlias = Callable[[str, dict[str, Any]], tuple[str, dict[str, Any]]]
"""Gives an object's name and decoded fields as the next version of the format has them."""


class UnknownType(ValueError):
    """Its argument is a name that no class is stored under."""


@dataclass(frozen=True)
class StoredType:
    name: str
    cls: Any
    omit: Collection[str]
    is_stand_in: bool
    is_lasting: bool

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """The annotation of each stored field."""
        names = [name for name in inspect.signature(self.cls).parameters if name not in self.omit]
        return {name: _annotation(self.cls, name) for name in names}

    def build(self, fields: dict[str, Any]) -> Any:
        for name, value in fields.items():
            if name not in self.fields:
                raise ValueError(f"{self.name} has no field {name!r}")
            if not _conforms(value, self.fields[name]):
                raise ValueError(f"the field {name!r} of {self.name} holds the wrong kind of value")
        built = self.cls(**fields)
        return built.restored() if self.is_stand_in else built


TYPES: dict[str, StoredType] = {}
_BY_CLASS: dict[type, StoredType] = {}


def stored(
    name: str, *, omit: Collection[str] = (), stands_for: type | None = None, lasting: bool = True
) -> Callable[[Class], Class]:
    """Let a dataclass or NamedTuple be saved, under a `name` that never changes.

    Parameters
    ----------
    omit
        Fields that are not saved. They load as their defaults.
    stands_for
        A class that is saved in the form of this one, by its ``of(original)`` and ``restored()``.
    lasting
        False for working state that only the release that wrote it reads. Such a type is no part
        of the documented format, and cannot appear in a result.
    """

    def register(cls: Class) -> Class:
        kind = StoredType(name, cls, omit, stands_for is not None, lasting)
        TYPES[name] = _BY_CLASS[stands_for or cls] = kind
        return cls

    return register


@dataclass
class Encoder:
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """Each array met, once, by the name of its file."""
    _names: dict[int, str] = field(default_factory=dict)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {TAG: "float", "value": str(value)}
        if kind := _BY_CLASS.get(type(value)):
            form = kind.cls.of(value) if kind.is_stand_in else value
            return {TAG: kind.name} | {name: self(getattr(form, name)) for name in kind.fields}
        if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
            name = self._names.setdefault(id(value), f"arrays/{len(self.arrays)}.npy")
            self.arrays[name] = value
            return {TAG: "array", "file": name}
        if isinstance(value, list):
            return list(map(self, value))
        if type(value) is tuple:
            return {TAG: "tuple", "items": list(map(self, value))}
        if isinstance(value, Mapping):
            if TAG not in value and all(isinstance(key, str) for key in value):
                return {key: self(entry) for key, entry in value.items()}
            return {TAG: "mapping", "items": [[self(k), self(v)] for k, v in value.items()]}
        raise InputError(
            f"A value of type {type(value).__name__} cannot be saved. A file holds Ulam's own "
            "results, numbers, text and arrays."
        )


@dataclass
class Decoder:
    array: Callable[[str], np.ndarray]
    upgrades: Sequence[Upgrade] = ()
    lasting_only: bool = False

    def __call__(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return list(map(self, tree))
        if not isinstance(tree, dict):
            return tree
        fields = {key: self(entry) for key, entry in tree.items() if key != TAG}
        match tree.get(TAG):
            case None:
                return fields
            case "float":
                return float(fields["value"])
            case "array":
                return self.array(fields["file"])
            case "tuple":
                return tuple(fields["items"])
            case "mapping":
                return dict(fields["items"])
        name = tree[TAG]
        for upgrade in self.upgrades:
            name, fields = upgrade(name, fields)
        if name not in TYPES or (self.lasting_only and not TYPES[name].is_lasting):
            raise UnknownType(name)
        return TYPES[name].build(fields)


def _annotation(cls: type, name: str) -> Any:
    """One at a time, since those of omitted fields may name what is never imported."""
    owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
    holder = types.SimpleNamespace(__annotations__={name: owner.__annotations__[name]})
    # A stored class may be imported for type checkers alone.
    scope = {kind.cls.__name__: kind.cls for kind in TYPES.values()}
    return typing.get_type_hints(holder, scope | vars(sys.modules[owner.__module__]))[name]


def _conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_conforms(value, part) for part in parts)
    if origin in (int, float):
        return isinstance(value, int | float)
    if origin is typing.Literal:
        return value in parts
    if parts and origin in (list, abc.Sequence) and isinstance(value, list | tuple):
        return all(_conforms(entry, parts[0]) for entry in value)
    if parts and origin in (dict, abc.Mapping) and isinstance(value, dict):
        return all(_conforms(k, parts[0]) and _conforms(v, parts[1]) for k, v in value.items())
    return origin is Any or not isinstance(origin, type) or isinstance(value, origin)
