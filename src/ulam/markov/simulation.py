"""Random paths, by Walker's alias method: a step costs the same however many moves there are."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.distributions.kernels import pair_up
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import as_lanes, empty_lanes, lane_numbers
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.seeds import key_of
from ulam.engine.streams import philox
from ulam.engine.vector import LANES
from ulam.errors import InputError
from ulam.markov import matrices
from ulam.markov.matrices import Matrix

MAX_WALKED = 10**12

_STEPS_PER_BLOCK, _GROUPS_UNDER_WAY = 2**19, 16
_TILE = 128
_WORDS_PER_CALL = 2 * LANES
# Steps of different paths don't wait for each other, so a few are taken side by side.
_ABREAST = 8
# What a multinomial draw costs, in steps of one walker: for the call, and for each move.
_CALL_COST, _MOVE_COST = 10_000, 40


class Aliases(NamedTuple):
    """Each move owns a slot of equal chance in its row, and lends what it does not need.

    A slot holds a threshold, and two states packed in one word: the owner and the borrower.
    A random fraction of `bits` bits, times the row's length, picks the slot and the side.
    """

    starts: Integers
    slots: Integers
    bits: int

    @classmethod
    def of(cls, starts: Integers, columns: Integers, chances: Floats) -> "Aliases":
        lengths = np.diff(starts)
        longest, odds = int(lengths.max()), chances * np.repeat(lengths, lengths)
        table = cls(starts, np.empty((len(columns), 2), np.int64), 62 - longest.bit_length())
        _fill_slots(table, columns, odds, np.empty((2, longest), np.int64))
        return table


class Walkers:
    """Path p is stream p of the seed, so more paths or more steps leave the first ones alone."""

    def __init__(self, table: Aliases, start: Floats, seed: int) -> None:
        self._table, self._key = table, key_of(seed)
        possible = np.flatnonzero(start)
        # The first step is taken from a state of its own, whose moves are the starting law.
        self._entry = Aliases.of(np.array([0, len(possible)]), possible, start[possible])

    def paths(self, count: int, steps: int, scheduler: Scheduler) -> Integers:
        out = np.empty((count, steps), np.int64)
        groups = _groups(count, steps)

        def walk(span: range, group: range) -> None:
            self._walk(group, span, out[group.start : group.stop])

        if len(groups) > 1:
            done = scheduler.run(partial(walk, range(steps)), groups, label="Simulating")
        else:  # In stretches, each from where the last one ended, for the progress bar and Ctrl-C.
            spans, job = split(steps, _STEPS_PER_BLOCK, _TILE), partial(walk, group=groups[0])
            done = scheduler.run(job, spans, label="Simulating", threads_help=False)
        list(done)
        return out

    def occupation(self, count: int, steps: int, scheduler: Scheduler) -> Floats:
        """How many of the same paths are in each state, without keeping them."""
        if count * max(steps, _WORDS_PER_CALL) > MAX_WALKED:
            raise InputError(
                f"{count:,} walkers would take over {MAX_WALKED:.0e} steps one by one, which is "
                "the limit. Use fewer, or evolve()."
            )
        groups, states = _groups(count, steps), len(self._table.starts) - 1
        under_way = sum(map(len, groups[:_GROUPS_UNDER_WAY]))
        require_memory("The walkers", (under_way + states) * steps, "Take fewer steps.")
        counts = np.zeros((steps, states))

        def walk(group: range) -> Integers:
            return self._walk(group, range(steps), np.empty((len(group), steps), np.int64))

        for paths in scheduler.run(walk, groups, label="Simulating"):
            _tally(paths, counts)
        return counts

    def _walk(self, group: range, span: range, out: Integers) -> Integers:
        words = empty_lanes(_ABREAST, _TILE // LANES, dtype=np.int64)
        tile = words, words.reshape(_ABREAST, _TILE)
        _walk(self._entry, self._table, self._key, group.start, span.start, span.stop, tile, out)
        return out


def _groups(paths: int, steps: int) -> list[range]:
    """Long paths go abreast only if that leaves enough groups to share out."""
    abreast = _ABREAST if paths >= 8 * _ABREAST else 1
    return split(paths, max(_STEPS_PER_BLOCK // max(steps, _WORDS_PER_CALL), abreast), abreast)


def is_crowd(graph: Matrix, size: int) -> bool:
    """Whether it is quicker to move each state's walkers together than one at a time."""
    return size > _CALL_COST + _MOVE_COST * graph.shape[0] * int(np.diff(graph.indptr).max())


def crowd_occupation(
    graph: Matrix, start: Floats, size: int, steps: int, seed: int, scheduler: Scheduler
) -> Floats:
    """The walkers in a state part by one multinomial draw, so their number costs nothing."""
    generator, count = np.random.Generator(np.random.Philox(seed)), len(start)
    rows, widest = matrices.rows_of(graph), int(np.diff(graph.indptr).max())
    require_memory("The walkers", 4 * count * widest, "Use fewer, or evolve().")
    # Rows are padded on the left, since NumPy gives whatever rounding leaves to the last entry.
    places = rows, np.arange(graph.nnz) - graph.indptr[rows + 1]
    chances = np.zeros((count, widest))
    targets = np.zeros(chances.shape, np.int64)
    chances[places], targets[places] = graph.data, graph.indices
    counts = np.zeros((steps, count))
    counts[0, start > 0] = generator.multinomial(size, start[start > 0])

    def move(span: range) -> None:
        for step in span:
            moved = generator.multinomial(counts[step].astype(np.int64), chances)
            counts[step + 1] = np.bincount(targets.ravel(), moved.ravel(), count)

    list(scheduler.run(move, split(steps - 1, 100), label="Simulating", threads_help=False))
    return counts


@kernel
def _fill_slots(table: Aliases, columns: Integers, odds: Floats, scratch: Integers) -> None:
    aliases, stack = scratch[0], scratch[1]
    for state in range(len(table.starts) - 1):
        a, b = table.starts[state], table.starts[state + 1]
        pair_up(odds[a:b], aliases, stack)
        for at in range(a, b):
            table.slots[at, 0] = int(min(odds[at], 1.0) * (1 << table.bits))
            table.slots[at, 1] = columns[at] | columns[a + aliases[at - a]] << 32


@helper
def _step(table: Aliases, state: Any, word: int) -> Any:
    """Unsigned indices spare the test for negative ones, and a shift spares a branch."""
    mask, start = (1 << table.bits) - 1, table.starts[np.uint64(state)]
    point = (word & mask) * (table.starts[np.uint64(state + 1)] - start)
    slot = np.uint64(start + (point >> table.bits))
    return (table.slots[slot, 1] >> 32 * ((point & mask) >= table.slots[slot, 0])) & 0xFFFFFFFF


@kernel
def _walk(
    entry: Aliases, table: Aliases, key: int, first: int, begin: int, end: int, tile: Any, out: Any
) -> None:
    """Fill steps `begin` to `end` of the paths numbered from `first`."""
    vectors, words = as_lanes(tile[0]), tile[1]
    for top in range(0, len(out), _ABREAST):
        paths = out[top : top + _ABREAST]
        for t in range(begin, end, _TILE):
            length = min(_TILE, end - t)
            for p in range(len(paths)):
                for call in range((length + _WORDS_PER_CALL - 1) // _WORDS_PER_CALL):
                    pair = philox(key, first + top + p, lane_numbers(t // 2 + call * LANES))
                    vectors[p, 2 * call], vectors[p, 2 * call + 1] = pair
                if t == 0:
                    paths[p, 0] = _step(entry, 0, words[p, 0])
            for k in range(t == 0, length):
                now, before = np.uint64(t + k), np.uint64(t + k - 1)
                for p in range(_ABREAST):  # A fixed count is unrolled.
                    if p < len(paths):
                        paths[p, now] = _step(table, paths[p, before], words[p, np.uint64(k)])


@kernel
def _tally(paths: Integers, counts: Floats) -> None:
    for t in range(paths.shape[1]):
        for p in range(len(paths)):
            counts[t, paths[p, t]] += 1
