"""A job as it travels to a worker, and what the worker does with it."""

import io
import os
import pickle
import sys
import threading
import time
import traceback
import types
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ulam.engine.journal import RunError
from ulam.engine.locks import fork_safe
from ulam.engine.users_code import is_users
from ulam.version import __version__

_JOBS_KEPT = 4

_registry_lock = fork_safe(threading.RLock())


class Parcel(NamedTuple):
    name: str
    contents: bytes | None
    """None for a worker that should have them already."""
    version: str = __version__

    @classmethod
    def of(cls, job: Callable[[Any], Any]) -> "Parcel":
        try:
            return cls(uuid.uuid4().hex, _with_users_modules(job))
        except Exception:
            pass  # A module that holds a lock or an open file can still be imported over there.
        try:
            return cls(uuid.uuid4().hex, dumps(job))
        except Exception as error:
            raise RunError(
                f"The function cannot be sent to other processes: {error}. Create such an object "
                "inside the function, or in a module that the workers can import."
            ) from error


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is np.ndarray and not obj.flags.forc:
            # Pickle would lay a view out by rows, and the order of later sums follows the layout.
            return obj.copy("K").__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(obj)


def dumps(value: object, pickler: type[_Pickler] = _Pickler) -> bytes:
    pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _with_users_modules(job: object) -> bytes:
    """Workers may lack the user's modules, or hold them with other code or data."""
    added = []

    class Pickler(_Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, types.ModuleType | types.FunctionType | type):
                name = obj.__name__ if isinstance(obj, types.ModuleType) else obj.__module__
                is_new = name not in cloudpickle.list_registry_pickle_by_value()
                if is_new and name in sys.modules and is_users(name):
                    added.append(sys.modules[name])
                    cloudpickle.register_pickle_by_value(added[-1])
            return super().reducer_override(obj)

    with _registry_lock:
        try:
            return dumps(job, Pickler)
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


class Reply(NamedTuple):
    worker: str
    summaries: bytes | None
    """A pickled list, which stops short at a failure. None if the worker lacks the job."""
    seconds: float = 0.0
    failure: str | None = None


@dataclass
class _Shelf:
    """The jobs that this process has been sent, with the last used at the end."""

    worker: str = field(default_factory=lambda: uuid.uuid4().hex)
    jobs: dict[str, tuple[Callable[[Any], Any], Any]] = field(default_factory=dict)
    lock: Any = field(default_factory=threading.RLock)

    def fetch(self, parcel: Parcel) -> tuple[Callable[[Any], Any], Any] | None:
        """The job, with a lock for its use."""
        if parcel.version != __version__:
            raise RuntimeError(f"It has Ulam {__version__}, and the caller {parcel.version}.")
        with self.lock:
            entry = self.jobs.pop(parcel.name, None)
            if entry is None and parcel.contents is not None:
                entry = pickle.loads(parcel.contents), threading.Lock()
            if entry is not None:
                self.jobs[parcel.name] = entry
            for name in list(self.jobs)[:-_JOBS_KEPT]:
                del self.jobs[name]
            return entry


_shelves: dict[int, _Shelf] = {}
"""By process, so that a forked one starts with its own."""


def run_blocks(parcel: Parcel, blocks: bytes, is_thread_safe: bool) -> Reply:
    """On a worker. The user's Python code is called from one of its threads at a time."""
    shelf = _shelves.setdefault(os.getpid(), _Shelf())
    summaries: list[Any] = []
    seconds, failure = 0.0, None
    try:
        if (entry := shelf.fetch(parcel)) is None:
            return Reply(shelf.worker, None)
        job, lock = entry
        with nullcontext() if is_thread_safe else lock:
            start = time.perf_counter()
            summaries.extend(map(job, pickle.loads(blocks)))
            seconds = time.perf_counter() - start
    except Exception:
        failure = traceback.format_exc()
    return Reply(shelf.worker, dumps(summaries), seconds, failure)
