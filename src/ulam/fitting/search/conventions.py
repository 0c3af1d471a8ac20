"""Picks the usual one of the points that give the same curve.

That has the lowest alias of a frequency, positive widths and amplitudes, phases in (-π, π] and its
components in order. Each likely symmetry is tried, and taken only if the misfit stays the same.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.fitting.search.roles import PERIODIC
from ulam.fitting.search.rounds import Rounds

_Moves = Callable[[Floats], Iterator[dict[int, float]]]

_TURN = 2 * math.pi
_TURNS = (1.0, _TURN, 360.0)
_MAX_MOVES = 200


class Conventions:
    def __init__(self, rounds: Rounds, effects: Floats, rounding: float) -> None:
        """`effects` are the lengths of the Jacobian's columns."""
        self.rounds, self.projection, self.free = rounds, rounds.projection, rounds.missing
        self.effects, self.rounding = effects, rounding
        self.periods: dict[int, tuple[float, float]] = {}
        self.signs = np.where(rounds.given < 0, -1, 1)

    def applied(self, point: Floats) -> Floats:
        program = self.projection.function.program
        may_repeat = program is None or any(node.op in PERIODIC for node in program.nodes)
        if may_repeat:
            point = self._lowest_alias(point)
            self.periods = self._periods(point)
        point = self._settled(point, self._reflections, is_ranked=True)
        return self._settled(point, self._swaps)

    def _settled(self, point: Floats, moves: _Moves, *, is_ranked: bool = False) -> Floats:
        for _ in range(_MAX_MOVES):
            moved, is_same = self._try(point, list(moves(point)))
            options = [
                m for m in moved[is_same] if not is_ranked or self._rank(m) < self._rank(point)
            ]
            if not options:
                break
            point = min(options, key=self._rank) if is_ranked else options[0]
        return point

    def _try(self, point: Floats, moves: list[dict[int, float]]) -> tuple[Floats, Flags]:
        points = np.tile(point, (len(moves) + 1, 1))
        for moved, move in zip(points, moves, strict=False):
            moved[list(move)] = list(move.values())
        low, high = self.rounds.bounds
        is_inside = ((low <= points) & (points <= high)).all(axis=1)
        if not is_inside[:-1].any():
            return points[:-1], is_inside[:-1]
        points, misfits = self.projection.solve(points.clip(low, high))
        tolerance = 1e-9 * misfits[-1] / math.sqrt(self.projection.dof) + 10 * self.rounding
        return points[:-1], (is_inside & (np.abs(misfits - misfits[-1]) <= tolerance))[:-1]

    def _lowest_alias(self, point: Floats) -> Floats:
        """A fold also shifts the phase, so each is followed by a descent."""
        projection = self.projection
        for k in self.free:
            folds = np.array(list(self._folds(point[k])))
            folds = folds[(projection.low[k] <= folds) & (folds <= projection.high[k])]
            # A frequency that high sways the curve far more than the curve's own size.
            is_fast = abs(point[k]) * self.effects[k] > projection.size / 10
            if not (len(folds) and is_fast):
                continue
            points = np.tile(point, (len(folds) + 1, 1))
            points[1:, k] = folds
            points, misfits = projection.solve(points)
            points, found = projection.descend(points[1:], misfits[1:], misfits[0])
            is_same = found < misfits[0] * (1 + 0.002 / projection.dof) + 10 * self.rounding
            if is_same.any():
                options = np.vstack([point, points[is_same]])
                sways = projection.sways(options)[:, k]
                point = options[sways.argmin()] if sways.min() < 0.99 * sways[0] else point
        return point

    def _folds(self, value: float) -> Iterator[float]:
        """Its lowest aliases, were it a frequency or a period."""
        for axis, turn in itertools.product(self.rounds.axes, _TURNS):
            rate = turn / axis.spacing
            if abs(value) > rate / 2:
                yield math.remainder(value, rate)
            if 0 < abs(value) < 2 / rate and (lowest := math.remainder(1 / value, rate)):
                yield 1 / lowest

    def _periods(self, point: Floats) -> dict[int, tuple[float, float]]:
        """The period and the origin of each phase, which may be an angle or a delay."""
        x = self.rounds.axes[0].x
        origin = float(np.clip(0, x.min(), x.max()))
        guesses = [(k, period, 0.0) for k in self.free for period in _TURNS]
        for k, other in itertools.product(self.free, self.projection.nonlinear):
            if k != other and (size := abs(point[other])):
                guesses += [(k, period, origin) for period in (_TURN / size, 1 / size, size)]
        # A true period is long enough for the parameter to matter, and not absurdly longer.
        sway = self.effects / self.projection.size
        guesses = [guess for guess in guesses if 1e-7 < guess[1] * sway[guess[0]] < 1e3]
        _, is_same = self._try(point, [{k: point[k] + period} for k, period, _ in guesses])
        found = sorted(itertools.compress(guesses, is_same), key=lambda guess: -guess[1])
        return {k: (period, origin) for k, period, origin in found}

    def _reflections(self, point: Floats) -> Iterator[dict[int, float]]:
        for k, (period, origin) in self.periods.items():
            for shift in (0, period / 2):
                yield {k: origin + math.remainder(point[k] + shift - origin, period)}
        for k in self.free:
            if point[k] < 0:
                yield {k: -point[k]}
                yield from ({k: -point[k], j: -point[j]} for j in self.free if j != k)
                for j, (period, _) in self.periods.items():
                    yield from ({j: period / 2 + s * point[j], k: -point[k]} for s in (1, -1))

    def _rank(self, point: Floats) -> tuple[int, int, float]:
        is_negative = point * self.signs < 0
        turns = [abs(point[k] - origin) / period for k, (period, origin) in self.periods.items()]
        return (
            sum(is_negative[k] for k in self.free if k not in self.periods),
            is_negative[self.projection.linear].sum(),
            round(sum(turns), 6),
        )

    def _swaps(self, point: Floats) -> Iterator[dict[int, float]]:
        """Components go in the order of whatever tells them apart best, such as a peak's place."""
        for one, other in itertools.combinations(self.rounds.groups, 2):
            if len(one) == len(other) and set(one).isdisjoint(other):
                gaps = (point[other] - point[one]) * (self.effects[one] + self.effects[other])
                if gaps[np.abs(gaps).argmax()] < 0:
                    yield dict(zip(one + other, point[other + one], strict=True))
