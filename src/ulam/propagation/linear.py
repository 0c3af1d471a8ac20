"""The first-order answer: the GUM's law of propagation of uncertainty."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product
from ulam.functions.differences import CentralDifferences
from ulam.functions.function import Function
from ulam.functions.interpreter import evaluate
from ulam.propagation.sources import Source, spans
from ulam.results.estimate import Estimate
from ulam.results.result import Result
from ulam.statistics.intervals import Student


@dataclass(frozen=True, eq=False)
class Tangent:
    """The function's value and slopes at the inputs' means."""

    sources: Sequence[Source]
    centre: Floats
    values: Floats
    slopes: Floats
    """Of shape (outputs, inputs)."""
    parts: list[Floats]
    """Each source's share of the outputs' factor."""

    @classmethod
    def of(cls, function: Function, sources: Sequence[Source]) -> Tangent:
        centre = np.concatenate([source.centre for source in sources])
        factors = [source.factor for source in sources]
        with np.errstate(all="ignore"):
            if function.with_derivatives is not None:
                table = evaluate(function.with_derivatives, centre[None], guarded=False)[:, 0]
            else:
                table = _differences(function, centre, sources)
            # An exact input adds nothing, even where the slope is infinite.
            is_exact = np.concatenate([~factor.any(axis=1) for factor in factors])
            slopes = np.where(is_exact, 0.0, table[1:].T)
            parts = [
                product(slopes[:, span], factor)
                for span, factor in zip(spans(sources), factors, strict=True)
            ]
        return cls(sources, centre, table[0], slopes, parts)

    @property
    def contributions(self) -> Floats:
        """The deviation that each source gives each output, of shape (sources, outputs)."""
        return np.array([norms(part) if part.size else 0 * self.values for part in self.parts])

    def result(self, names: Sequence[str], level: float, heading: Sequence[str]) -> Result:
        """Degrees of freedom combine by Welch and Satterthwaite's formula."""
        contributions, dofs = self.contributions, np.array([[s.dof] for s in self.sources])
        errors = norms(contributions, axis=0)
        with np.errstate(all="ignore"):
            freedoms = 1 / ((contributions / errors) ** 4 / dofs).sum(axis=0)
        rows = zip(names, self.values.tolist(), errors.tolist(), freedoms.tolist(), strict=True)
        return Result(
            estimates=[
                Estimate(
                    name, value, error, Student(value, error, dof if dof > 0 else math.inf), level
                )
                for name, value, error, dof in rows
            ],
            factor=np.hstack(self.parts),
            level=level,
            n=0,
            heading=heading,
            method="Linear propagation, from the slopes at the inputs' means.",
        )


def _differences(function: Function, centre: Floats, sources: Sequence[Source]) -> Floats:
    """Output by output, since a step that suits a large one may drown a small one."""
    low, high = np.vstack([source.bounds for source in sources]).T
    low, high = np.where(low < high, low, -math.inf), np.where(low < high, high, math.inf)
    known: dict[bytes, Floats] = {}

    def values(points: Floats, row: int) -> Floats:
        if (key := points.tobytes()) not in known:
            known[key] = function.values(points, exploring=True)
        return known[key][:, [row]]

    return np.hstack(
        [
            CentralDifferences(lambda p, row=row, **_: values(p, row), low, high)(centre)
            for row in range(function.rows)
        ]
    )
