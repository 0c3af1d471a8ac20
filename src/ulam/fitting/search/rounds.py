"""Rounds of draws and descents, which gather a problem's local optima.

The first round draws every missing parameter. Later ones also redraw one component at a time, such
as a peak, where the best fit so far is poor.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.errors import InputError
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.search.patterns import neighbour_correlation
from ulam.fitting.search.projection import Projection
from ulam.fitting.search.roles import Roles, has_roles, inputs_of
from ulam.fitting.search.scales import Scales

MAX_SEARCHED = 60

_DRAWS = 48
_DESCENTS = 6
_ROUNDS = 14
_MAX_GROUP = 4
_MAX_GROUPS = 12
_POOL = 12
_CONTENDERS = 3
_PROBES = 16
# In units of χ²: the gap within which curves are one, the gain for which a round counts, and the
# lag within which an optimum may yet prove as good as the best.
_SAME_CURVE = 0.01
_PROGRESS = 0.5
_CLOSE = 18


class Rounds:
    """`points` holds the best distinct optima so far, in the order of their `misfits`."""

    def __init__(
        self, problem: LeastSquares, projection: Projection, given: Floats, starts: Floats
    ) -> None:
        self.projection, self.given = projection, given
        self.bounds = np.array([problem.low, problem.high])
        self.axes = projection.axes
        # A fixed stream, so that a fit never depends on a seed.
        self.generator = np.random.Generator(np.random.Philox(len(projection.y)))
        self._attend_to((projection.y - np.median(projection.y)) * projection.weights)
        projection.separate(self._linear())
        self.missing = [k for k in projection.nonlinear if np.isnan(given[k])]
        if len(self.missing) > MAX_SEARCHED:
            raise InputError(
                f"{len(self.missing)} nonlinear parameters have no start, but at most "
                f"{MAX_SEARCHED} can be searched for. Give starts (p0, --start)."
            )
        self.groups = self._groups()
        self.points, self.misfits = projection.solve(starts)

    def run(self) -> None:
        projection, idle = self.projection, 0
        for number in range(_ROUNDS + len(self.missing) // 2 if self.missing else 0):
            before = self.misfits.min()
            self._round(is_first=number == 0, effort=1 + min(idle, 3))
            if projection.is_opaque:
                projection.tether.follow(self.points[0])
            gain = projection.dof * 2 * np.log(before / self.misfits[0])
            idle = 0 if gain > _PROGRESS else idle + 1
            if self.misfits[0] < 1e-11 * projection.size or projection.tether.is_spent:
                break
            if idle >= self._patience():
                break

    def contenders(self) -> Floats:
        """The few other optima that come close to the best."""
        lags = self.projection.dof * 2 * np.log(self.misfits[1:] / self.misfits[0])
        return self.points[1:][lags < _CLOSE][:_CONTENDERS]

    def _patience(self) -> int:
        """How many rounds may bring nothing: more while the fit looks poor or has a close rival."""
        is_open = len(self.contenders()) > 0
        is_poor = not neighbour_correlation(self.residuals, [a.order for a in self.axes]) < 2
        is_easy = len(self.missing) == 1 and not self.projection.is_opaque
        return (0 if is_easy else 1 + len(self.missing) // 4) + 3 * (is_poor or is_open)

    def _round(self, *, is_first: bool, effort: int) -> None:
        projection = self.projection
        count = _DRAWS * effort * (4 if projection.is_opaque and projection.tether.is_cheap else 1)
        fresh = np.tile(self.given, (count * min(len(self.missing), 4), 1))
        batches = [self._best(self._drawn(fresh, np.flatnonzero(np.isnan(self.given))), _DESCENTS)]
        if is_first:
            batches.append((self.points, self.misfits))
        elif self.missing[1:]:
            for group in self.generator.permutation(len(self.groups))[:_MAX_GROUPS]:
                ranks = min(effort, len(self.points)) * self.generator.random(count) ** 2
                parents = self.points[ranks.astype(int)]
                batches.append(self._best(self._drawn(parents, self.groups[group]), 2))
        starts, misfits = map(np.concatenate, zip(*batches, strict=True))
        points, misfits = projection.descend(starts, misfits, self.misfits.min())
        self._keep(np.vstack([points, self.points]), np.append(misfits, self.misfits))

    def _best(self, draws: Floats, count: int) -> tuple[Floats, Floats]:
        """The best draws, and some from further down, which may lie in other basins."""
        parts: list[tuple[Floats, Floats]] = []
        for part in np.array_split(draws, 8 if self.projection.is_opaque else 1):
            if not (parts and self.projection.tether.is_spent):
                parts.append(self.projection.solve(part))
        points, misfits = map(np.concatenate, zip(*parts, strict=True))
        ranks = np.arange(count) + (np.arange(count) ** 3) // 6
        order = np.lexsort((misfits, self.projection.is_aliased(points), np.isinf(misfits)))
        chosen = order[ranks[ranks < len(misfits)]]
        return points[chosen], misfits[chosen]

    def _drawn(self, points: Floats, which: Iterable[int]) -> Floats:
        program = self.projection.function.program
        unknown = set(map(int, which))
        if program is not None and has_roles(program):
            Roles(program, self.scales, self.bounds, points, unknown).draw()
        for k in sorted(unknown):
            draws = self.scales.blind(len(points))
            # A value that already fits shows the parameter's scale.
            known = points[:, k] * self.scales.factors(len(points))
            draws = np.where(
                self.scales.chance(0.3, len(points)) & np.isfinite(known), known, draws
            )
            points[:, k] = self.scales.within(draws, *self.bounds[:, k])
        return points

    def _keep(self, points: Floats, misfits: Floats) -> None:
        order = np.argsort(misfits, kind="stable")[: 3 * _POOL]
        order = order[: max(np.isfinite(misfits).sum(), 1)]
        residuals = self.projection.residuals(points[order])
        same = misfits[order[0]] * np.sqrt(_SAME_CURVE / self.projection.dof)
        kept = [0]
        for k in range(1, len(order)):
            if len(kept) < _POOL and norms(residuals[kept] - residuals[k]).min() > same:
                kept.append(k)
        self.points, self.misfits = points[order[kept]], misfits[order[kept]]
        self._attend_to(residuals[0])

    def _attend_to(self, residuals: Floats) -> None:
        self.residuals = residuals
        self.scales = Scales(self.axes, self.projection.y, residuals, self.generator)

    def _linear(self) -> list[int]:
        """As many parameters as enter linearly together."""
        size, function = len(self.given), self.projection.function
        is_linear = self._seems_linear if self.projection.is_opaque else function.is_linear
        alone = [k for k in range(size) if is_linear([k])]
        if is_linear(alone):
            return alone
        options: list[list[int]] = [[], []]
        for found, order in zip(options, (alone, alone[::-1]), strict=True):
            for k in order:
                found += [k] if is_linear([*found, k]) else []
        return sorted(options[len(options[1]) > len(options[0])])

    def _seems_linear(self, which: list[int]) -> bool:
        """Whether the model midway between two values is the mean of its ends, wherever probed."""
        has_effect = False
        for _ in range(_PROBES // 4):
            ends = self._drawn(np.tile(self.given, (4, 1)), np.flatnonzero(np.isnan(self.given)))
            others = self._drawn(ends.copy(), which)
            stencil = np.vstack([ends, others, (ends + others) / 2])
            one, other, middle = np.split(self.projection.values(stencil), 3)
            change, level = norms(one - other), norms(one) + norms(other)
            if (norms(one + other - 2 * middle) > 1e-6 * change + 1e-13 * level).any():
                return False
            has_effect |= bool((change > 1e-4 * level).any())
        return has_effect

    def _groups(self) -> list[list[int]]:
        """Sets of missing parameters that may make up one component."""
        program = self.projection.function.program
        if program is not None and has_roles(program):
            sets = {
                tuple(sorted(inputs.intersection(self.missing))) for inputs in inputs_of(program)
            }
        else:
            spans = itertools.combinations(range(len(self.missing) + 1), 2)
            sets = {tuple(self.missing[a:b]) for a, b in spans if b - a < _MAX_GROUP}
        return [list(group) for group in sorted(sets) if 0 < len(group) <= _MAX_GROUP]
