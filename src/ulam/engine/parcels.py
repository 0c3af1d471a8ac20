"""Packs a job for workers, which may lack the user's modules or hold them with other contents."""

import functools
import importlib
import io
import pickle
import sys
import threading
import types
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import cloudpickle
import numpy as np

from ulam.engine.journal import RunError
from ulam.engine.locks import fork_safe
from ulam.engine.users_code import is_users
from ulam.engine.users_noise import is_generator
from ulam.version import __version__

_Code: TypeAlias = types.ModuleType | types.FunctionType | type

_CACHED_FUNCTION = type(functools.cache(abs))

_registry_lock = fork_safe(threading.RLock())


class Parcel(NamedTuple):
    name: str
    contents: bytes | None
    """None for a worker that should have them already."""
    version: str = __version__

    @classmethod
    def of(cls, job: Callable[[Any], Any]) -> "Parcel":
        try:
            with _registry_lock:
                return cls(uuid.uuid4().hex, _JobPickler().packed(job))
        except Exception as error:
            raise RunError(
                f"The function cannot be sent to other processes: {error}. Create such an object "
                "inside the function, or as a variable of a module that the workers can import."
            ) from error

    def opened(self) -> tuple[Callable[[Any], Any], list[Any]]:
        """The job, and the random generators that it holds."""
        unpickler = pickle.Unpickler(io.BytesIO(self.contents or b""))
        return unpickler.load(), unpickler.load()


def dumps(value: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is np.ndarray and not obj.flags.forc:
            # Pickle would lay a view out by rows, and the order of later sums follows the layout.
            return obj.copy("K").__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(obj)


class _JobPickler(_Pickler):
    """Takes the user's modules by value."""

    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.registered: list[types.ModuleType] = []
        self.generators: list[Any] = []
        self.homes: dict[int, tuple[str, str]] = {}
        """The module and name of each of their variables, by its id."""

    def packed(self, job: object) -> bytes:
        try:
            self.dump(job)
            self.dump(self.generators)
        finally:
            for module in self.registered:
                cloudpickle.unregister_pickle_by_value(module)
        return self.file.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _Code):
            self._register(obj.__name__ if isinstance(obj, types.ModuleType) else obj.__module__)
        elif type(obj) is _CACHED_FUNCTION and is_users(obj.__module__):
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        elif is_generator(obj):
            self.generators.append(obj)
        elif id(obj) in self.homes and _is_handle(obj):
            return _imported, self.homes[id(obj)]
        return super().reducer_override(obj)

    def _register(self, name: str) -> None:
        is_new = name not in {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        if is_new and name in sys.modules and is_users(name):
            cloudpickle.register_pickle_by_value(module := sys.modules[name])
            self.registered.append(module)
            self.homes |= {id(value): (name, key) for key, value in vars(module).items()}


class _DataPickler(pickle.Pickler):
    def persistent_id(self, obj: Any) -> int | None:
        return 0 if isinstance(obj, _Code | np.ndarray) else None


def _is_handle(value: object) -> bool:
    """Whether it is a library's object that pickle refuses, such as a lock or an open file."""
    try:
        _DataPickler(io.BytesIO()).dump(value)
    except Exception:
        return not is_users(type(value).__module__)
    return False


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**parameters)(function)


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)
