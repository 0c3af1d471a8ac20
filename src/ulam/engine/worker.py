"""What runs in a worker's process: it keeps the jobs that it is sent, and runs their blocks."""

import os
import pickle
import threading
import time
import traceback
import uuid
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ulam.engine.parcels import Parcel, dumps
from ulam.engine.users_noise import Generators
from ulam.version import __version__

_JOBS_KEPT = 4


class Reply(NamedTuple):
    worker: str
    summaries: bytes | None
    """A pickled list, which stops short at a failure. None if the worker lacks the job."""
    seconds: float = 0.0
    failure: str | None = None


class _Job:
    def __init__(self, parcel: Parcel) -> None:
        self.run, held = parcel.opened()
        self.generators, self.lock = Generators(held), threading.Lock()


@dataclass
class _Shelf:
    """The jobs that this process has been sent, with the last used at the end."""

    worker: str = field(default_factory=lambda: uuid.uuid4().hex)
    jobs: dict[str, _Job] = field(default_factory=dict)
    lock: Any = field(default_factory=threading.RLock)

    def fetch(self, parcel: Parcel) -> _Job | None:
        if parcel.version != __version__:
            raise RuntimeError(f"It has Ulam {__version__}, and the caller {parcel.version}.")
        with self.lock:
            if parcel.name not in self.jobs and parcel.contents is None:
                return None
            job = self.jobs.pop(parcel.name) if parcel.name in self.jobs else _Job(parcel)
            self.jobs[parcel.name] = job
            for name in list(self.jobs)[:-_JOBS_KEPT]:
                del self.jobs[name]
            return job


_shelves: dict[int, _Shelf] = {}
"""By process, so that a forked one starts with its own."""


def run_blocks(parcel: Parcel, blocks: bytes, is_thread_safe: bool) -> Reply:
    """The user's Python code is called from one of the worker's threads at a time."""
    shelf = _shelves.setdefault(os.getpid(), _Shelf())
    summaries: list[Any] = []
    seconds, failure = 0.0, None
    try:
        if (job := shelf.fetch(parcel)) is None:
            return Reply(shelf.worker, None)
        with nullcontext() if is_thread_safe else job.lock:
            start = time.perf_counter()
            summaries.extend(map(job.run, pickle.loads(blocks)))
            while not is_thread_safe and job.generators.reseed_those_used():
                summaries.clear()
                summaries.extend(map(job.run, pickle.loads(blocks)))
            seconds = time.perf_counter() - start
    except Exception:
        failure = traceback.format_exc()
    return Reply(shelf.worker, dumps(summaries), seconds, failure)
