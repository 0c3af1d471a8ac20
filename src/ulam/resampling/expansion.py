"""Sees a traced statistic as a function of a few sums over rows, or of a few order statistics.

A variance sums (x − mean)², whose terms change with every resample. Written about the full data's
mean, as ((x − m̂) − Δm)², it is a polynomial in a fixed column with coefficients that are scalars.
So every array here is such a polynomial, and every scalar is its full-data value plus a shift.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ulam.arrays import Floats
from ulam.functions.graph import Node, ancestors
from ulam.functions.interpreter import GraphMismatch, node_values
from ulam.functions.operations import OPERATIONS
from ulam.resampling import shifted
from ulam.resampling.shifted import Scalar
from ulam.resampling.statistic import Statistic, as_points

_KINKS = ("absolute", "maximum", "minimum", "remainder")
_MAX_MONOMIALS = 64
# A sum that has shrunk this much, such as the variance of a constant resample, has lost its digits.
_COLLAPSE = 1e-8


class NotExpandable(Exception):
    """The statistic depends on its rows in some other way."""


class Term(NamedTuple):
    """The sum, over a sample's rows, of the product of some fixed arrays."""

    sample: int
    factors: tuple[int, ...]


class Quantile(NamedTuple):
    sample: int
    array: int
    probability: float


Polynomial: TypeAlias = dict[tuple[int, ...], Scalar]

_ONE = Scalar(1.0)


class Expansion:
    def __init__(self, statistic: Statistic) -> None:
        self.statistic, sizes = statistic, statistic.sizes
        self.program = program = statistic.program(sizes)
        output = program.nodes[program.outputs[0]]
        is_listed = output.op == "concatenate" and output.length == len(output.args)
        if not is_listed or program.guard is not None:
            raise NotExpandable
        self.outputs = output.args
        point = as_points([argument[None] for argument in statistic.arguments])
        self.full = [np.squeeze(value)[()] for value in node_values(program, point)]
        """Each node's value for the full data."""
        owners, lengths = zip(*((s, len(column)) for s, column in statistic.columns), strict=True)
        self._owners = dict(zip(itertools.accumulate(lengths, initial=0), owners, strict=False))
        self._ordered: dict[int, Floats] = {}
        smaller = np.subtract(sizes, np.eye(len(sizes), dtype=int)).tolist()
        self._counting = {k for sizes in smaller for k in self._changed_constants(sizes)}
        """The constants that depend on the number of rows, such as a mean's divisor."""
        self.quantiles: dict[int, Quantile] = {}
        self.inner_columns: set[int] = set()
        """The arrays, made from the columns alone, that it sums."""
        self.needs: dict[Term | Quantile, None] = {}
        """What the statistic reads of its rows, in order."""
        self._evaluate(
            lambda need: self.needs.setdefault(need) or 0.0, dict.fromkeys(self._counting, 0.0)
        )

    def _changed_constants(self, sizes: Sequence[int]) -> dict[int, float]:
        """By how much each constant differs, when the statistic is traced for other sizes."""
        own, other = self.program, self.statistic.program(tuple(sizes))
        if [node[:2] for node in own.nodes] != [node[:2] for node in other.nodes]:
            raise NotExpandable
        pairs = enumerate(zip(own.constants, other.constants, strict=True))
        return {k: float(b - a) for k, (a, b) in pairs if not a.ndim and (a < b or b < a)}

    def _scalars_behind(self, output: int) -> list[int]:
        nodes = self.program.nodes
        return [k for k in ancestors(nodes, [self.outputs[output]]) if nodes[k].length is None]

    def quantiles_of(self, output: int) -> list[Quantile]:
        return [self.quantiles[k] for k in self._scalars_behind(output) if k in self.quantiles]

    def has_corners(self, output: int) -> bool:
        """Whether it applies a step or a kink to its sums."""
        ops = {self.program.nodes[k].op for k in self._scalars_behind(output)}
        return any(
            None in OPERATIONS[op].partials or op in _KINKS for op in ops & OPERATIONS.keys()
        )

    def ordered(self, array: int) -> Floats:
        if array not in self._ordered:
            self._ordered[array] = np.sort(self.full[array])
        return self._ordered[array]

    def term_values(self, term: Term) -> Floats:
        ones = np.broadcast_to(1.0, self.statistic.sizes[term.sample])
        return functools.reduce(operator.mul, [self.full[k] for k in term.factors] or [ones])

    def shifts(
        self, moves: Mapping[Any, Any], added: Sequence[Any], shape: Sequence[int]
    ) -> Floats:
        """The outputs' shifts, given those of the `needs` and the rows added to each sample.

        They have shape (*shape, outputs). NaN marks those whose digits are lost, which must be
        worked out directly.
        """
        outputs = self._evaluate(lambda need: moves.get(need, 0.0), self._constant_shifts(added))
        shifts = np.empty((len(outputs), *shape))
        for column, output in zip(shifts, outputs, strict=True):
            column[...] = output
        return shifts.transpose(*range(1, shifts.ndim), 0)

    def _constant_shifts(self, added: Sequence[Any]) -> dict[int, Any]:
        """From a trace for each size that occurs."""
        if not self._counting:
            return {}
        if not any(map(np.ndim, added)):
            return self._counted(list(map(round, added)))
        changes = np.array(np.broadcast_arrays(*added)).round().astype(int)
        flat = changes.reshape(len(added), -1)
        # Only one sample changes at a time, so this tells the sizes apart.
        codes = (flat * len(added) + (flat != 0) * np.arange(len(added))[:, None]).sum(axis=0)
        _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
        found = list(map(self._counted, flat.T[firsts].tolist()))
        which = which.reshape(changes.shape[1:])
        return {k: np.array([each.get(k, 0.0) for each in found])[which] for k in self._counting}

    def _counted(self, added: Sequence[int]) -> dict[int, float]:
        if not any(added):
            return {}
        try:
            found = self._changed_constants(list(map(operator.add, self.statistic.sizes, added)))
        except NotExpandable:
            raise GraphMismatch("it takes another form for another number of rows") from None
        if not found.keys() <= self._counting:
            raise GraphMismatch("its numbers change irregularly with the number of rows")
        return found

    def _evaluate(self, shift_of: Callable[[Any], Any], constants: Mapping[int, Any]) -> list[Any]:
        scalars: dict[int, Scalar] = {}
        arrays: dict[int, tuple[int, Polynomial]] = {}
        with np.errstate(all="ignore"):
            for k, node in enumerate(self.program.nodes[: max(self.outputs) + 1]):
                if node.length is not None:
                    arrays[k] = self._array(k, node, scalars, arrays)
                elif node.op == "constant":
                    counts = node.attribute in self._counting
                    shift = constants.get(node.attribute, 0.0) if counts else None
                    scalars[k] = Scalar(self.full[k], shift)
                elif any(arg in arrays for arg in node.args):
                    scalars[k] = self._reduce(k, node, *arrays[node.args[0]], shift_of)
                else:
                    scalars[k] = shifted.operate(
                        node, [scalars[arg] for arg in node.args], self.full[k]
                    )
        return [0.0 if scalars[k].shift is None else scalars[k].shift for k in self.outputs]

    def _array(
        self,
        k: int,
        node: Node,
        scalars: dict[int, Scalar],
        arrays: dict[int, tuple[int, Polynomial]],
    ) -> tuple[int, Polynomial]:
        if node.op == "input":
            return self._owners[node.attribute], {(k,): _ONE}
        samples = {arrays[arg][0] for arg in node.args if arg in arrays}
        if len(samples) != 1 or not node.is_elementwise:
            raise NotExpandable
        args: list[Polynomial] = [
            arrays[arg][1] if arg in arrays else {(): scalars[arg]} for arg in node.args
        ]
        if all(coefficient.shift is None for arg in args for coefficient in arg.values()):
            return samples.pop(), {(k,): _ONE}
        if node.op in ("add", "subtract"):
            # The node's own full-data values become a fixed array, so that nothing cancels.
            signs = (1.0, 1.0 if node.op == "add" else -1.0)
            moves = [
                (factors, Scalar(0.0, sign * coefficient.shift))
                for arg, sign in zip(args, signs, strict=True)
                for factors, coefficient in arg.items()
                if coefficient.shift is not None
            ]
            return samples.pop(), _collect([((k,), _ONE), *moves])
        if node.op == "divide" and node.args[1] in scalars:
            other: Polynomial = {(): shifted.divide(_ONE, scalars[node.args[1]])}
        elif node.op in ("multiply", "negative"):
            other = args[1] if args[1:] else {(): Scalar(-1.0)}
        else:
            raise NotExpandable
        pairs = (
            (f + g, shifted.multiply(a, b)) for f, a in args[0].items() for g, b in other.items()
        )
        return samples.pop(), _collect(pairs)

    def _reduce(
        self, k: int, node: Node, sample: int, array: Polynomial, shift_of: Callable[[Any], Any]
    ) -> Scalar:
        value, (operand, *_) = self.full[k], node.args
        if (
            node.op in ("quantile", "min", "max")
            and array.get((operand,)) is _ONE
            and len(array) == 1
        ):
            probability = {"min": 0.0, "max": 1.0}.get(node.op, node.attribute)
            self.quantiles[k] = Quantile(sample, operand, probability)
            return Scalar(value, shift_of(self.quantiles[k]))
        if node.op != "sum":
            raise NotExpandable
        self.inner_columns |= {operand} if list(array) == [(operand,)] else set()
        shift: Any = 0.0
        for factors, coefficient in array.items():
            term = Term(sample, factors)
            total = 0.0 if coefficient.shift is None else self.term_values(term).sum()
            shift = shifted.multiply(coefficient, Scalar(total, shift_of(term))).shift + shift
        if len(array) > 1:
            shift = np.where(abs(value + shift) < _COLLAPSE * abs(value), np.nan, shift)
        return Scalar(value, shift)


def _collect(parts: Iterable[tuple[tuple[int, ...], Scalar]]) -> Polynomial:
    polynomial: Polynomial = {}
    for factors, coefficient in parts:
        key = tuple(sorted(factors))
        polynomial[key] = (
            shifted.add(polynomial[key], coefficient) if key in polynomial else coefficient
        )
    if len(polynomial) > _MAX_MONOMIALS:
        raise NotExpandable
    return polynomial
