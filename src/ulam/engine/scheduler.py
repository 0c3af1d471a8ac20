"""Runs the blocks of a job, on threads or an executor, and hands back their summaries in order.

How a job splits into blocks depends on the job alone, so who runs them cannot change a result.
"""

import functools
import itertools
import math
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from ulam.engine.progress import progress_bar
from ulam.errors import InputError

Block = TypeVar("Block")
Summary = TypeVar("Summary")

# Enough queued blocks that no worker waits, and few enough that memory stays bounded.
_BLOCKS_AHEAD_PER_WORKER = 4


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


@dataclass(frozen=True)
class LazyBlocks(Sequence[Block]):
    """Made from their numbers as they are needed, since a long run has millions."""

    numbers: range
    make: Callable[[int], Block]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Block:  # type: ignore[override]
        return self.make(self.numbers[index])


@dataclass(frozen=True)
class Scheduler:
    """The user's `workers=`, `progress=` and `executor=`."""

    workers: int | None = None
    progress: bool | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        whole = isinstance(self.workers, numbers.Integral)
        if self.workers is not None and not (whole and self.workers >= 1):
            raise InputError(f"workers must be a whole number from 1 up, not {self.workers!r}.")

    def run(
        self,
        job: Callable[[Block], Summary],
        blocks: Sequence[Block],
        *,
        label: str,
        threads_help: bool = True,
    ) -> Iterator[Summary]:
        """Yield `job(block)` for each block. An exception comes from the lowest block with one.

        A job that calls the user's Python code says `threads_help=False`, and then runs in the
        calling thread, in block order.
        """
        with progress_bar(label, len(blocks), self.progress) as advance:
            for summary in self._summaries(job, blocks, threads_help):
                advance()
                yield summary

    def _summaries(
        self, job: Callable[[Block], Summary], blocks: Sequence[Block], threads_help: bool
    ) -> Iterator[Summary]:
        workers = self.workers or usable_cores()
        ahead = workers * _BLOCKS_AHEAD_PER_WORKER
        if self.executor is not None:
            yield from _in_order(self.executor, job, blocks, ahead, joins_in=False)
        elif threads_help and min(workers, len(blocks)) > 1:
            yield from _in_order(_helpers(workers - 1), job, blocks, ahead, joins_in=True)
        else:
            yield from map(job, blocks)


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
