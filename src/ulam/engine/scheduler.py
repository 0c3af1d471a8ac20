"""Runs the blocks of a job, on threads or an executor, and hands back their summaries in order.

How a job splits into blocks depends on the job alone, so who runs them cannot change a result.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import numbers
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.journal import Journal, State, Step
from ulam.engine.progress import progress_bar
from ulam.errors import InputError

if TYPE_CHECKING:
    from ulam.engine.remote import Workers


class DaskClient(Protocol):
    def get_executor(self, **options: Any) -> Executor: ...


ExecutorLike: TypeAlias = Executor | DaskClient
Block = TypeVar("Block")
Summary = TypeVar("Summary")

MAX_WORKERS = 10_000

# Enough queued blocks that no worker waits, and few enough that memory stays bounded.
_BLOCKS_AHEAD_PER_WORKER = 4
_ENOUGH_BLOCKS, _MOST_ENLARGEMENT = 1024, 32
_BYTES_WORTH_A_PART = 2**19


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def split(count: int, largest: int, multiple: int = 1) -> list[range]:
    """Near-equal ranges of about `largest` items at most, which start on a multiple.

    Several come in a multiple of four, so that short jobs still share out evenly.
    """
    blocks = 1 if count <= largest else 4 * math.ceil(count / largest / 4)
    size = multiple * math.ceil(count / blocks / multiple) or 1
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def enlargement(blocks: int) -> int:
    """How many of a long job's blocks to take as one. The caller merges them all, and would
    otherwise keep only some tens of workers busy."""
    return min(1 << (blocks // _ENOUGH_BLOCKS).bit_length(), _MOST_ENLARGEMENT)


@dataclass(frozen=True)
class LazyBlocks(Sequence[Block]):
    """Made from their numbers as they are needed, since a long run has millions."""

    numbers: range
    make: Callable[[int], Block]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Block:  # type: ignore[override]
        return self.make(self.numbers[index])


def stacked(parts: tuple[Floats, ...], new: Floats, axis: int) -> tuple[Floats, ...]:
    """The parts and a new one. Small ones are joined in pairs, so there are never many."""
    while parts and parts[-1].nbytes <= 2 * new.nbytes and parts[-1].nbytes < _BYTES_WORTH_A_PART:
        parts, new = parts[:-1], np.concatenate([parts[-1], new], axis)
    return *parts, new


@dataclass(frozen=True)
class Scheduler:
    """The user's `workers=`, `progress=` and `executor=`, and the journal of any checkpoint."""

    workers: int | None = None
    progress: bool | None = None
    executor: ExecutorLike | None = None
    journal: Journal | None = None

    def __post_init__(self) -> None:
        whole = isinstance(self.workers, numbers.Integral)
        if self.workers is not None and not (whole and 1 <= self.workers <= MAX_WORKERS):
            raise InputError(
                f"workers must be a whole number from 1 to {MAX_WORKERS:,}, not {self.workers!r}."
            )
        executor = self.executor
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise InputError(
                f"executor must be a concurrent.futures executor or a Dask client, such as "
                f"ProcessPoolExecutor() or distributed.Client(address), not {executor!r}."
            )

    @property
    def is_for_long_run(self) -> bool:
        """If so, calls of the user's code may be slow, and are best taken a few at a time."""
        return self.executor is not None or self.journal is not None

    @property
    def width(self) -> int:
        """How many blocks can run at once."""
        return self._stated_width if self._remote is None else self._remote.count

    @property
    def _stated_width(self) -> int:
        # Executors have no public size, but the standard ones and their imitators keep this.
        return self.workers or getattr(self.executor, "_max_workers", None) or usable_cores()

    @functools.cached_property
    def _remote(self) -> Workers | None:
        if self.executor is None or isinstance(self.executor, ThreadPoolExecutor):
            return None
        from ulam.engine.remote import Workers

        return Workers(self.executor, self._stated_width)

    def run(
        self,
        job: Callable[[Block], Summary],
        blocks: Sequence[Block],
        *,
        label: str,
        threads_help: bool = True,
        skipped: int = 0,
    ) -> Generator[Summary]:
        """Yield `job(block)` for each block. An exception comes from the lowest block with one.

        A job that calls the user's Python code says `threads_help=False`. Without an executor it
        then runs in the calling thread, in block order. A job travels to each worker once, however
        often the same object is run. An empty `label` shows no bar.
        """
        left = blocks
        if skipped:
            left = LazyBlocks(range(skipped, len(blocks)), blocks.__getitem__)
        wanted = self.progress if label and len(left) else False
        with progress_bar(label, len(blocks), wanted, skipped) as advance:
            for summary in self._summaries(job, left, threads_help) if len(left) else ():
                advance(1)
                yield summary

    def step(
        self, name: str, start: State, partial: Callable[[State], Any] | None = None
    ) -> Step[State]:
        """A piece of work that a checkpoint keeps, at the point that it had reached."""
        step = Step(name, (0, start), partial)
        if self.journal is not None:
            self.journal.begin(step)
        return step

    def fold(
        self,
        job: Callable[[Block], Summary],
        blocks: Sequence[Block],
        merge: Callable[[State, Summary], State],
        start: State,
        *,
        label: str,
        threads_help: bool = True,
        partial: Callable[[State], Any] | None = None,
    ) -> State:
        """Merge the blocks' summaries in order, as one `step`. `merge` gives a new state."""
        step = self.step(f"{label} in {len(blocks)} blocks", start, partial)
        summaries = self.run(job, blocks, label=label, threads_help=threads_help, skipped=step.done)
        with contextlib.closing(summaries):
            for summary in summaries:
                step.advance(merge(step.state, summary))
        return step.state

    def collect(
        self,
        job: Callable[[Block], Floats],
        blocks: Sequence[Block],
        *,
        label: str,
        threads_help: bool = True,
        axis: int = 0,
        partial: Callable[[Floats], Any] | None = None,
    ) -> Floats:
        """A `fold` that joins the blocks' arrays."""

        def joined(parts: tuple[Floats, ...]) -> Floats:
            # The order of a later sum follows the layout, which must not depend on the route.
            return np.ascontiguousarray(np.concatenate(parts, axis) if parts[1:] else parts[0])

        parts: tuple[Floats, ...] = self.fold(
            job,
            blocks,
            functools.partial(stacked, axis=axis),
            (),
            label=label,
            threads_help=threads_help,
            partial=None if partial is None else lambda parts: partial(joined(parts)),
        )
        return joined(parts)

    def _summaries(
        self, job: Callable[[Block], Summary], blocks: Sequence[Block], threads_help: bool
    ) -> Iterator[Summary]:
        if self._remote is not None:
            return self._remote.summaries(job, blocks, threads_help)
        ahead = (workers := self.width) * _BLOCKS_AHEAD_PER_WORKER
        if isinstance(self.executor, ThreadPoolExecutor):
            return _in_order(self.executor, job, blocks, ahead, joins_in=False)
        if threads_help and min(workers, len(blocks)) > 1:
            return _in_order(_helpers(workers - 1), job, blocks, ahead, joins_in=True)
        return map(job, blocks)


@functools.lru_cache(maxsize=1)
def _helpers(threads: int) -> ThreadPoolExecutor:
    """Kept between runs, since a new thread is slow to find a core of its own.

    Runs may share it or nest: each caller can finish its own blocks without any help.
    """
    return ThreadPoolExecutor(threads, thread_name_prefix="ulam")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def _in_order(
    executor: Executor,
    job: Callable[[Block], Summary],
    blocks: Sequence[Block],
    ahead: int,
    *,
    joins_in: bool,
) -> Iterator[Summary]:
    """If the caller joins in, it takes back queued blocks and runs them in place of waiting."""
    submissions = ((executor.submit(job, block), block) for block in blocks)
    queue: deque[tuple[Future[Summary], Block]] = deque()
    try:
        queue.extend(itertools.islice(submissions, ahead))
        while queue:
            for position, (future, block) in enumerate(list(queue) if joins_in else ()):
                if queue[0][0].done():
                    break
                if future.cancel():
                    queue[position] = _run_here(job, block), block
            summary = queue.popleft()[0].result()
            queue.extend(itertools.islice(submissions, 1))
            yield summary
    finally:
        # After Ctrl-C or an error, no further block starts.
        for future, _ in queue:
            future.cancel()


def _run_here(job: Callable[[Block], Summary], block: Block) -> Future[Summary]:
    future: Future[Summary] = Future()
    try:
        future.set_result(job(block))
    except Exception as error:  # It must wait its turn, behind any from an earlier block.
        future.set_exception(error)
    return future
