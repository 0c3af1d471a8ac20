"""Groups of inputs. Those in a group may depend on each other; groups are independent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.base import Distribution
from ulam.distributions.continuous import Gamma, StudentT
from ulam.distributions.multivariate import Multivariate, fill_correlated
from ulam.distributions.recipes import BATCH, UNIFORMS, Recipe, Stream, padded
from ulam.engine.accumulators import Moments
from ulam.engine.linalg import norms
from ulam.propagation.shapes import Shapes
from ulam.results.result import Problem


@dataclass(frozen=True, eq=False)
class Source:
    """Beside drawing its inputs, it describes them as the linear method would."""

    names: Sequence[str]
    number: int
    """Its stream, which depends on its place among the inputs given and not on the function."""

    calls_users_code = False

    def fill(self, stream: Stream, rows: Floats) -> None:
        raise NotImplementedError

    @property
    def recipe(self) -> Recipe | None:
        """What `fill` runs, if it runs nothing else."""
        return None

    @property
    def centre(self) -> Floats:
        raise NotImplementedError

    @property
    def factor(self) -> Floats:
        """A square root of the covariance; for Student's t, of its scale matrix."""
        raise NotImplementedError

    @property
    def dof(self) -> float:
        return math.inf

    @property
    def variance_ratio(self) -> float:
        """The draws' covariance over factor·factorᵀ. NaN if that is not known."""
        return 1 + 2 / (self.dof - 2) if self.dof > 2 else math.nan

    @property
    def bounds(self) -> Floats:
        return np.tile([-math.inf, math.inf], (len(self.names), 1))


@dataclass(frozen=True, eq=False)
class Marginals(Source):
    """One distribution, or several that a Gaussian copula joins."""

    laws: Sequence[Distribution]
    pearson_root: Floats | None = None
    copula_root: Floats | None = None

    @property
    def calls_users_code(self) -> bool:  # type: ignore[override]
        return any(law.calls_users_code for law in self.laws)

    def fill(self, stream: Stream, rows: Floats) -> None:
        if self.copula_root is None:
            self.laws[0].fill(stream, rows[0])
            return
        fill_correlated(self.copula_root, stream, rows)
        for law, row in zip(self.laws, rows, strict=True):
            law.from_scores(row)

    @property
    def recipe(self) -> Recipe | None:
        return self.laws[0].recipe if self.copula_root is None else None

    @property
    def centre(self) -> Floats:
        return np.array([law.mean if math.isfinite(law.mean) else law.median for law in self.laws])

    @property
    def _student(self) -> StudentT | None:
        return self.laws[0] if len(self.laws) == 1 and isinstance(self.laws[0], StudentT) else None

    @property
    def factor(self) -> Floats:
        errors = np.array([[self._student.scale if self._student else law.sd] for law in self.laws])
        return errors if self.pearson_root is None else errors * self.pearson_root

    @property
    def dof(self) -> float:
        return self._student.dof if self._student else math.inf

    @property
    def bounds(self) -> Floats:
        return np.array([law.support for law in self.laws])


@dataclass(frozen=True, eq=False)
class Elliptical(Source):
    """A multivariate normal, or Student's t with one scale for all, held within limits."""

    values: Floats
    root: Floats
    freedom: float
    limits: Floats

    def fill(self, stream: Stream, rows: Floats) -> None:
        fill_correlated(self.root, stream, rows)
        if self.freedom < math.inf:
            scatter = np.empty(rows.shape[1])
            Gamma(self.freedom / 2, 2 / self.freedom).fill(stream.part(self.root.shape[1]), scatter)
            rows /= np.sqrt(scatter, out=scatter)
        self._place(rows)

    def _place(self, rows: Floats) -> None:
        rows += self.values[:, None]
        if np.isfinite(self.limits).any():
            np.clip(rows, self.limits[:, :1], self.limits[:, 1:], out=rows)

    @property
    def centre(self) -> Floats:
        return self.values

    @property
    def factor(self) -> Floats:
        return self.root

    @property
    def dof(self) -> float:
        return self.freedom

    @property
    def variance_ratio(self) -> float:
        return math.nan if np.isfinite(self.limits).any() else super().variance_ratio

    @property
    def bounds(self) -> Floats:
        return self.limits


@dataclass(frozen=True, eq=False)
class Reshaped(Elliptical):
    """Each input is bent to follow its own intervals, as Bates and Watts do with profiles."""

    shapes: Shapes

    def _place(self, rows: Floats) -> None:
        for row, error, ends in zip(rows, norms(self.root), self.shapes.ends, strict=True):
            row[:] = np.interp(row / (error or 1.0), self.shapes.deviates, ends)


@dataclass(frozen=True, eq=False)
class Components(Source):
    """Some of the variables of a multivariate distribution."""

    law: Multivariate
    places: list[int]

    def fill(self, stream: Stream, rows: Floats) -> None:
        whole = np.empty((len(self.law.mean), rows.shape[1]))
        self.law.fill(stream, whole)
        whole.take(self.places, axis=0, out=rows, mode="clip")

    @property
    def centre(self) -> Floats:
        return self.law.mean[self.places]

    @property
    def factor(self) -> Floats:
        return self.law.factor[self.places]

    @property
    def dof(self) -> float:
        return self.law.dof


@dataclass(frozen=True, eq=False)
class Replicates(Source):
    """Stored draws, of shape (inputs, draws), taken a whole column at a time."""

    stored: Floats

    def fill(self, stream: Stream, rows: Floats) -> None:
        UNIFORMS.fill(stream, rows[0])
        chosen = (rows[0] * self.stored.shape[1]).astype(np.intp)
        for values, row in zip(self.stored, rows, strict=True):
            values.take(chosen, out=row, mode="clip")

    @cached_property
    def _moments(self) -> Moments:
        return Moments.of(self.stored.T)

    @property
    def centre(self) -> Floats:
        return self._moments.mean

    @property
    def factor(self) -> Floats:
        return self._moments.factor


@dataclass
class Drawn:
    """The inputs that a function uses, and what the result should say about them."""

    sources: list[Source] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name for source in self.sources for name in source.names]


def spans(sources: Sequence[Source]) -> list[slice]:
    """Each one's rows, when they are stacked."""
    stops = np.cumsum([len(source.names) for source in sources]).tolist()
    return [slice(stop - len(s.names), stop) for s, stop in zip(sources, stops, strict=True)]


def fill_all(sources: Sequence[Source], key: int, start: int, points: Floats) -> None:
    """Draws from number `start` on, one in each column."""
    row = 0
    for source in sources:
        source.fill(Stream(key, source.number, start), points[row : row + len(source.names)])
        row += len(source.names)


def first_points(sources: Sequence[Source], key: int, count: int) -> Floats:
    """Of shape (count, inputs)."""
    points = np.empty((sum(len(source.names) for source in sources), padded(count)))
    fill_all(sources, key, 0, points)
    return points.T[:count].copy()


def point_at(sources: Sequence[Source], key: int, index: int) -> Floats:
    """One draw, made again."""
    points = np.empty((sum(len(source.names) for source in sources), BATCH))
    fill_all(sources, key, index - index % BATCH, points)
    return points[:, index % BATCH].copy()
