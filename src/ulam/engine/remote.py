"""Runs blocks in other processes, in batches. A job travels only to workers that lack it."""

import contextlib
import math
import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ulam.engine.journal import RunError
from ulam.engine.parcels import Parcel, dumps
from ulam.engine.worker import Reply, run_blocks

# A batch must outlast its round trip, and the caller's millisecond or two for each worker's turn.
_BATCH_SECONDS, _SECONDS_PER_WORKER = 0.2, 0.005
_SHORTEST_BATCH_SECONDS = 0.03
_BATCH_BYTES = 2**22
# For each worker: batches out at once, and those held until a slow one before them is back.
_IN_FLIGHT, _AHEAD = 2, 8
_RECOUNT_SECONDS = 2.0


class Workers:
    """An executor or a Dask client, and the parcels of the jobs that it has been given."""

    def __init__(self, executor: Any, count: int) -> None:
        self.client = executor if hasattr(executor, "get_executor") else None
        self.executor = executor.get_executor(pure=False) if self.client else executor
        self._count, self._counted_at = count, -math.inf
        self._parcels: list[tuple[object, Parcel]] = []

    @property
    def count(self) -> int:
        """A cluster can grow and shrink during a run."""
        if self.client and time.monotonic() > self._counted_at + _RECOUNT_SECONDS:
            with _blaming_the_executor():
                self._count = max(sum(self.client.nthreads().values()), 1)
            self._counted_at = time.monotonic()
        return self._count

    def summaries(
        self, job: Callable[[Any], Any], blocks: Sequence[Any], is_thread_safe: bool
    ) -> Iterator[Any]:
        parcel = next((parcel for known, parcel in self._parcels if known is job), None)
        is_new = parcel is None
        if parcel is None:
            self._parcels.append((job, parcel := Parcel.of(job)))
        dispatch = _Dispatch(self, parcel, blocks, is_thread_safe, self.count * is_new)
        with contextlib.closing(dispatch):
            for numbers, reply in dispatch:
                assert reply.summaries is not None
                yield from (summaries := pickle.loads(reply.summaries))
                if reply.failure:
                    # Run here, the block raises the user's exception as itself, with its frames.
                    job(blocks[numbers[len(summaries)]])
                    raise RunError(
                        "A worker failed at what succeeds here. Give it the same packages and "
                        f"files.\n{reply.failure}"
                    )

    def submit(self, parcel: Parcel, blocks: bytes, is_thread_safe: bool) -> Future[Reply]:
        quiet: Any = contextlib.nullcontext()
        if self.client and parcel.contents:
            import dask

            # Dask would advise against sending data again and again, which this does not.
            quiet = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"})
        with quiet:
            return self.executor.submit(run_blocks, parcel, blocks, is_thread_safe)


@contextlib.contextmanager
def _blaming_the_executor() -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except Exception as error:
        raise RunError(
            "The executor failed. Check that it is running, and that its workers have Ulam and "
            f"enough memory. It raised {error!r}."
        ) from error


@dataclass(eq=False)
class _Batch:
    numbers: range
    blocks: bytes
    bound_for: str | None = None
    """The worker that asked for the job, if this batch carries it for that reason."""
    reply: Reply | None = None


class _Dispatch:
    """Keeps the workers busy, and yields each batch's block numbers and reply in order.

    A batch's size follows the clock. That is safe, since each block is summarised by itself.
    """

    def __init__(
        self,
        workers: Workers,
        parcel: Parcel,
        blocks: Sequence[Any],
        is_thread_safe: bool,
        copies: int,
    ) -> None:
        self.workers, self.parcel, self.blocks = workers, parcel, blocks
        self.is_thread_safe, self.copies = is_thread_safe, copies
        self.unsent = range(len(blocks))
        self.waiting: deque[_Batch] = deque()
        self.out: dict[Future[Reply], _Batch] = {}
        self.back: queue.SimpleQueue[Future[Reply]] = queue.SimpleQueue()
        self.seconds_a_block, self.bytes_a_block = math.inf, 1.0

    def __iter__(self) -> Iterator[tuple[range, Reply]]:
        with _blaming_the_executor():
            while self.unsent or self.waiting:
                self._fill()
                if (reply := self.waiting[0].reply) is not None and self.back.empty():
                    yield self.waiting.popleft().numbers, reply
                else:
                    self._receive(self.back.get())

    def close(self) -> None:
        """After Ctrl-C or an error, no further batch starts."""
        for future in self.out:
            future.cancel()

    def _fill(self) -> None:
        count = self.workers.count
        while (
            self.unsent
            and len(self.out) < _IN_FLIGHT * count
            and len(self.waiting) < _AHEAD * count
        ):
            size = self._batch_size(count)
            numbers, self.unsent = self.unsent[:size], self.unsent[size:]
            self.waiting.append(_Batch(numbers, dumps([self.blocks[k] for k in numbers])))
            self._send(self.waiting[-1], with_job=self.copies > 0)
            self.copies -= 1

    def _batch_size(self, workers: int) -> int:
        # Shorter towards the end, so that all finish together.
        share = len(self.unsent) / (_IN_FLIGHT * workers)
        tapered = max(share, _SHORTEST_BATCH_SECONDS / self.seconds_a_block)
        timely = max(_BATCH_SECONDS, _SECONDS_PER_WORKER * workers) / self.seconds_a_block
        return max(int(min(tapered, timely, _BATCH_BYTES / self.bytes_a_block)), 1)

    def _send(self, batch: _Batch, *, with_job: bool) -> None:
        parcel = self.parcel if with_job else self.parcel._replace(contents=None)
        future = self.workers.submit(parcel, batch.blocks, self.is_thread_safe)
        self.out[future] = batch
        future.add_done_callback(self.back.put)

    def _receive(self, future: Future[Reply]) -> None:
        batch, reply = self.out.pop(future), future.result()
        if reply.summaries is None:
            is_on_its_way = any(other.bound_for == reply.worker for other in self.out.values())
            batch.bound_for = None if is_on_its_way else reply.worker
            self._send(batch, with_job=not is_on_its_way)
            return
        batch.reply = reply
        if reply.failure:
            self.unsent = range(0)
        else:
            self.seconds_a_block = max(reply.seconds / len(batch.numbers), 1e-6)
            self.bytes_a_block = (len(reply.summaries) + len(batch.blocks)) / len(batch.numbers)
