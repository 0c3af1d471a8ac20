"""Runs the blocks of a job, on threads or an executor, and hands back their summaries in order.

How a job splits into blocks depends on the job alone, so who runs them cannot change a result.
"""

import itertools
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


def split(count: int, block_size: int) -> list[range]:
    """Consecutive ranges that cover `count` items."""
    return [range(start, min(start + block_size, count)) for start in range(0, count, block_size)]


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
        workers = min(self.workers or usable_cores(), len(blocks))
        ahead = workers * _BLOCKS_AHEAD_PER_WORKER
        if self.executor is not None:
            yield from _in_order(self.executor, job, blocks, ahead)
        elif workers > 1 and threads_help:
            # A pool for each run is safe after a fork, and inside another run.
            with ThreadPoolExecutor(workers, thread_name_prefix="ulam") as pool:
                yield from _in_order(pool, job, blocks, ahead)
        else:
            yield from map(job, blocks)


def _in_order(
    executor: Executor, job: Callable[[Block], Summary], blocks: Sequence[Block], ahead: int
) -> Iterator[Summary]:
    submissions = (executor.submit(job, block) for block in blocks)
    running: deque[Future[Summary]] = deque()
    try:
        running.extend(itertools.islice(submissions, ahead))
        while running:
            summary = running.popleft().result()
            running.extend(itertools.islice(submissions, 1))
            yield summary
    finally:
        # After Ctrl-C or an error, only the blocks that have started need finish.
        for future in running:
            future.cancel()
