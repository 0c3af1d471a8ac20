"""Writes a recipe as a loop in LLVM IR, which compiles in milliseconds."""

import ctypes
import functools
from collections import deque
from collections.abc import Callable

from llvmlite import ir
from numba.core import cgutils

from ulam.distributions.recipes import BATCH
from ulam.engine import vecmath
from ulam.engine.jit import compile_function
from ulam.engine.lanes import lane_numbers
from ulam.engine.streams import philox, to_normals, to_uniform
from ulam.engine.vector import (
    INDEX,
    LANES,
    REALS,
    WORDS,
    Vector,
    any_lane,
    broadcast,
    constant,
    fma,
    sqrt,
    where,
)

Pair = tuple[Vector, Vector]

# fill(key, stream, start, count, numbers, out). The last two are addresses.
_ARGUMENTS = 6
_Fill = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * _ARGUMENTS)

# Philox's stream word holds the stream's number, then which use this is, then the attempt.
_USE_SHIFT, _NUMBER_SHIFT = 20, 24
_BATCHES_A_TILE = 64


@functools.cache
def compiled(variate: Callable[..., Vector], arity: int) -> Callable[..., None]:
    name = f"{variate.__module__}.{variate.__qualname__}"
    return _Fill(compile_function(name, functools.partial(_write, name, variate, arity)))


def _write(name: str, variate: Callable[..., Vector], arity: int, module: ir.Module) -> None:
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INDEX] * _ARGUMENTS), name)
    builder = ir.IRBuilder(function.append_basic_block())
    key, stream, start, count, numbers, out = function.args
    numbers = builder.inttoptr(numbers, REALS.element.as_pointer())
    *addresses, table = (builder.gep(numbers, [INDEX(k)]) for k in range(arity + 1))
    parameters = [broadcast(builder, builder.load(address)) for address in addresses]
    key, stream = broadcast(builder, key), broadcast(builder, stream) << _NUMBER_SHIFT
    first, batches = (builder.udiv(size, INDEX(BATCH)) for size in (start, count))

    def random_for(batch: ir.Value) -> _Random:
        position = lane_numbers(broadcast(builder, builder.add(first, batch)) * LANES)
        return _Random(key, stream, position, table)

    def halves(batch: ir.Value, kind: ir.Type) -> list[ir.Value]:
        base = builder.inttoptr(out, kind.as_pointer())
        return [
            builder.gep(base, [builder.add(builder.add(batch, batch), INDEX(k))]) for k in (0, 1)
        ]

    # The first words wait in `out`. Two short loops overlap their iterations; one long one stalls.
    with cgutils.for_range_slice(builder, INDEX(0), batches, INDEX(_BATCHES_A_TILE)) as (low, _):
        high = builder.add(low, INDEX(_BATCHES_A_TILE))
        high = builder.select(builder.icmp_signed("<", high, batches), high, batches)
        with cgutils.for_range_slice(builder, low, high, INDEX(1)) as (batch, _):
            for word, place in zip(random_for(batch).words(), halves(batch, WORDS), strict=True):
                builder.store(word.value, place, align=8)
        with cgutils.for_range_slice(builder, low, high, INDEX(1)) as (batch, _):
            random = random_for(batch)
            one, other = (key.wrap(builder.load(at, align=8)) for at in halves(batch, WORDS))
            random.ready = one, other
            for place in halves(batch, REALS):
                builder.store(variate(random, *parameters).value, place, align=8)
                random.is_second_half = True
    builder.ret_void()


class _Random:
    """Variates come in pairs. A recipe runs twice, and its second run gets the partners."""

    def __init__(self, key: Vector, stream: Vector, position: Vector, table: ir.Value) -> None:
        self.key, self.stream, self.position, self.table = key, stream, position, table
        self.builder = key.builder
        self.uses = 0
        self.ready: Pair | None = None
        self.partners: deque[Vector] = deque()
        self.is_second_half = False

    def words(self, attempt: Vector | None = None) -> Pair:
        stream = self.stream | (self.uses << _USE_SHIFT)
        self.uses += 1
        if self.uses == 1 and self.ready:
            return self.ready
        return philox(self.key, stream if attempt is None else stream | attempt, self.position)

    def _next(self, make: Callable[[], Pair]) -> Vector:
        if self.is_second_half:
            return self.partners.popleft()
        one, other = make()
        self.partners.append(other)
        return one

    def uniform(self) -> Vector:
        return self._next(self._uniforms)

    def normal(self) -> Vector:
        return self._next(lambda: to_normals(*self.words()))

    def gamma(self, shape: Vector) -> Vector:
        return self._next(lambda: self._gammas(shape - 1 / 3))

    def entry(self, index: Vector) -> Vector:
        builder, entries = self.builder, REALS(ir.Undefined)
        whole = builder.fptosi(index.value, ir.VectorType(ir.IntType(32), LANES))
        for lane in map(INDEX, range(LANES)):
            address = builder.gep(self.table, [builder.extract_element(whole, lane)])
            entries = builder.insert_element(entries, builder.load(address), lane)
        return index.wrap(entries)

    def _uniforms(self, attempt: Vector | None = None) -> Pair:
        one, other = self.words(attempt)
        return to_uniform(one), to_uniform(other)

    def _gammas(self, d: Vector) -> Pair:
        """Rejected lanes try again, so a variate never depends on its neighbours' luck."""
        builder = self.builder

        def attempt(number: Vector | None) -> list[Vector]:
            pairs = zip(to_normals(*self.words(number)), self._uniforms(number), strict=True)
            return [_gamma_or_zero(d, z, u) for z, u in pairs]

        found = [cgutils.alloca_once_value(builder, x.value) for x in attempt(None)]
        tries = cgutils.alloca_once_value(builder, constant(builder, 0, WORDS).value)
        test, retry, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        one, other = (d.wrap(builder.load(place)) for place in found)
        builder.cbranch(any_lane((one == 0) | (other == 0)), retry, done)
        builder.position_at_end(retry)
        number = d.wrap(builder.load(tries)) + 1
        builder.store(number.value, tries)
        for old, new, place in zip((one, other), attempt(number), found, strict=True):
            builder.store(where(old == 0, new, old).value, place)
        builder.branch(test)
        builder.position_at_end(done)
        return one, other


def _gamma_or_zero(d: Vector, z: Vector, u: Vector) -> Vector:
    """Marsaglia and Tsang's (2000) proposal d·(1 + w)³, tested without cancelling at a large d."""
    w = z * (1 / sqrt(9 * d))
    excess = w * fma(w, w + 3, 3.0)
    is_accepted = vecmath.log(u) < fma(d, 3 * vecmath.log1p(w) - excess, 0.5 * z * z)
    return where(is_accepted, d * (1 + w) * (1 + w) * (1 + w), 0.0)
