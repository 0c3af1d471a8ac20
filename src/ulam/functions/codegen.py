"""Writes a program as a tile function in LLVM IR, on eight points at a time.

Arrays become loops, never unrolled. An array that is read in order is recomputed inside each loop
that needs it; one that is read out of order is first stored in scratch memory. Nothing of the
user's text, numbers or lengths goes into the code: they arrive through the frame.
"""

import contextlib
import itertools
import sys
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from ulam.engine.jit import compile_function
from ulam.engine.lanes import empty_lanes
from ulam.engine.vector import INDEX, LANES, REALS, Vector, any_lane, broadcast, constant, fma
from ulam.functions.graph import Program
from ulam.functions.operations import OPERATIONS, REDUCTIONS

TILE_FUNCTION = ir.FunctionType(INDEX, [INDEX] * 7)
"""status f(frame, inputs, outputs, size, count, first_row, n_rows), for `count` points.

The first three are addresses. The inputs have shape (groups, size, LANES), and the outputs
(groups, outputs, n_rows, LANES). Success is 1.
"""


class Compiled(NamedTuple):
    address: int
    frame: Any
    """The constants (a number itself, or an array's address), then the scratch arrays' addresses,
    then the lengths."""
    scratch: list[Any]


def compile_program(program: Program) -> Compiled:
    """The program's code, with a frame that one thread at a time may use."""
    name = f"ulam_{program.fingerprint}"
    address = compile_function(name, lambda module: _Writer(program, module, name).write())
    scratch = [empty_lanes(program.nodes[k].length or 1) for k in program.stored]
    constants = [c.ctypes.data if c.ndim else _bits(c) for c in program.constants]
    frame = [*constants, *(array.ctypes.data for array in scratch), *program.lengths]
    return Compiled(address, np.array(frame, np.int64), scratch)


def _bits(number: Any) -> int:
    return int.from_bytes(number.tobytes(), sys.byteorder, signed=True)


class _Writer:
    def __init__(self, program: Program, module: ir.Module, name: str) -> None:
        function = ir.Function(module, TILE_FUNCTION, name)
        self.builder = ir.IRBuilder(function.append_basic_block())
        frame, *self.arguments = function.args
        self.inputs: ir.Value = None
        self.program, self.nodes = program, program.nodes
        slots = (self.builder.add(frame, INDEX(8 * slot)) for slot in itertools.count())
        entries = (self._read(slot, INDEX(0), INDEX) for slot in slots)
        self.constants = [next(entries if c.ndim else slots) for c in program.constants]
        self.scratch = {position: next(entries) for position in program.stored}
        self.lengths = {length: next(entries) for length in program.lengths}
        self.scalars: dict[int, Vector] = {}
        self.finished: set[int] = set()

    def write(self) -> None:
        builder, program = self.builder, self.program
        inputs, outputs, size, count, first_row, n_rows = self.arguments
        with self._loop(builder.udiv(builder.add(count, INDEX(LANES - 1)), INDEX(LANES))) as group:
            self.inputs = builder.ptrtoint(
                self._pointer(inputs, builder.mul(group, size), REALS), INDEX
            )
            for stage in self._stages():
                self._write_stage(stage)
            if program.guard is not None:
                with builder.if_then(any_lane(self.scalars[program.guard] != 0), likely=False):
                    builder.ret(INDEX(0))
            first_output = builder.mul(group, INDEX(len(program.outputs)))
            # A function of one value, as most are, needs no loop here.
            with self._loop(n_rows if program.rows > 1 else INDEX(1)) as step:
                values = self._entries(program.outputs, builder.add(first_row, step))
                for slot, value in enumerate(values):
                    start = builder.mul(builder.add(first_output, INDEX(slot)), n_rows)
                    self._write(outputs, builder.add(start, step), value)
        builder.ret(INDEX(1))

    def _needs_loop(self, position: int) -> bool:
        return position in self.scratch or self.nodes[position].op in REDUCTIONS

    def _stages(self) -> list[list[int]]:
        """Nodes by the number of loops that must finish first. A stage's loops can be fused."""
        depths: list[int] = []
        stages = defaultdict(list)
        for position, node in enumerate(self.nodes):
            deepest = max((depths[arg] for arg in node.args), default=0)
            depths.append(deepest + self._needs_loop(position))
            stages[depths[-1]].append(position)
        return [stages[depth] for depth in sorted(stages)]

    def _write_stage(self, stage: list[int]) -> None:
        by_length = defaultdict(list)
        for position in filter(self._needs_loop, stage):
            node = self.nodes[position]
            if node.op == "concatenate":
                self._concatenate(position)
            elif node.op == "scatter":
                self._scatter(position)
            else:
                by_length[node.length or self.nodes[node.args[0]].length].append(position)
        for length, positions in by_length.items():
            self._fused_loop(positions, self.lengths[length or 0])
        self.finished.update(stage)
        for position in stage:
            if self.nodes[position].length is None and position not in self.scalars:
                self.scalars[position] = self._compute(position, INDEX(0), self.scalars)

    def _fused_loop(self, positions: list[int], length: ir.Value) -> None:
        """One pass that takes these reductions and running totals, and fills these arrays."""
        builder = self.builder
        folds = {
            position: REDUCTIONS[op.removeprefix("cum")]
            for position in positions
            if (op := self.nodes[position].op) in (*REDUCTIONS, "cumsum")
        }
        totals = {k: self._variable(start) for k, (_, start) in folds.items()}
        sources = [self.nodes[k].args[0] if k in folds else k for k in positions]
        with self._loop(length) as index:
            for position, value in zip(positions, self._entries(sources, index), strict=True):
                if position in folds:
                    so_far = Vector(builder, builder.load(totals[position]))
                    value = OPERATIONS[folds[position][0]].compiled(so_far, value)
                    builder.store(value.value, totals[position])
                if position in self.scratch:
                    self._write(self.scratch[position], index, value)
        for position in folds.keys() - self.scratch.keys():
            self.scalars[position] = Vector(builder, builder.load(totals[position]))

    def _concatenate(self, position: int) -> None:
        start = INDEX(0)
        for part in self.nodes[position].args:
            length = self.lengths.get(self.nodes[part].length or 0, INDEX(1))
            with self._loop(length) as index:
                (value,) = self._entries([part], index)
                self._write(self.scratch[position], self.builder.add(start, index), value)
            start = self.builder.add(start, length)

    def _scatter(self, position: int) -> None:
        (values, indices), address = self.nodes[position].args, self.scratch[position]
        with self._loop(self.lengths[self.nodes[position].length or 0]) as index:
            self._write(address, index, constant(self.builder, 0.0))
        with self._loop(self.lengths.get(self.nodes[indices].length or 0, INDEX(1))) as index:
            place = self._read(self.constants[self.nodes[indices].attribute], index, INDEX)
            so_far = Vector(self.builder, self._read(address, place, REALS))
            self._write(address, place, so_far + self._entries([values], index)[0])

    def _entries(self, positions: list[int], index: ir.Value) -> list[Vector]:
        """Each node's entry at `index`, computing all that they need once."""
        values, needed, pending = ChainMap[int, Vector]({}, self.scalars), set(), list(positions)
        while pending:
            if (position := pending.pop()) not in needed and position not in values:
                needed.add(position)
                if self.nodes[position].is_elementwise and not self._in_memory(position):
                    pending += self.nodes[position].args
        for position in sorted(needed):
            values[position] = self._compute(position, index, values)
        return [values[position] for position in positions]

    def _in_memory(self, position: int) -> bool:
        return position in self.scratch and position in self.finished

    def _compute(self, position: int, index: ir.Value, values: Mapping[int, Vector]) -> Vector:
        builder, node = self.builder, self.nodes[position]
        if self._in_memory(position):
            return Vector(builder, self._read(self.scratch[position], index, REALS))
        match node.op:
            case "literal":
                return constant(builder, node.attribute)
            case "input":
                place = builder.add(INDEX(node.attribute), index)
                return Vector(builder, self._read(self.inputs, place, REALS))
            case "data":
                size, before = map(INDEX, node.attribute)
                start = builder.add(size, builder.mul(before, self.lengths[node.length or 0]))
                return Vector(builder, self._read(self.inputs, builder.add(start, index), REALS))
            case "constant":
                address = self.constants[node.attribute]
                return broadcast(builder, self._read(address, index, REALS.element))
            case "take":
                indices = self.constants[self.nodes[node.args[1]].attribute]
                return self._entries([node.args[0]], self._read(indices, index, INDEX))[0]
            case "matvec":
                return self._row_product(node.args[0], node.args[1], index)
        return OPERATIONS[node.op].compiled(*(values[arg] for arg in node.args))

    def _row_product(self, matrix: int, array: int, row: ir.Value) -> Vector:
        builder, width = self.builder, self.lengths[self.nodes[array].length or 0]
        total = self._variable(0.0)
        with self._loop(width) as column:
            entry = self._compute(matrix, builder.add(builder.mul(row, width), column), {})
            so_far = Vector(builder, builder.load(total))
            builder.store(fma(entry, self._compute(array, column, {}), so_far).value, total)
        return Vector(builder, builder.load(total))

    def _variable(self, start: float) -> ir.Value:
        return cgutils.alloca_once_value(self.builder, constant(self.builder, start).value)

    @contextlib.contextmanager
    def _loop(self, count: ir.Value) -> Iterator[ir.Value]:
        with cgutils.for_range(self.builder, count) as loop:
            yield loop.index

    def _pointer(self, address: ir.Value, index: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.gep(self.builder.inttoptr(address, kind.as_pointer()), [index])

    def _read(self, address: ir.Value, index: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.load(self._pointer(address, index, kind), align=8)

    def _write(self, address: ir.Value, index: ir.Value, value: Vector) -> None:
        self.builder.store(value.value, self._pointer(address, index, REALS), align=8)
