"""The best fit where some of the start is missing, and any others that fit as well.

A long table is searched on a sample of its rows, and on larger ones while the answer is in doubt.
"""

import math
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.linalg import norms, product
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.search.conventions import Conventions
from ulam.fitting.search.patterns import leaves_a_pattern
from ulam.fitting.search.projection import Projection
from ulam.fitting.search.rounds import Rounds
from ulam.fitting.search.tether import Tether
from ulam.fitting.solver import Descent, is_sound, minimise
from ulam.functions.interpreter import ALL_ROWS

AS_GOOD = 6.0
"""The rise in χ² within which a fit is as good as the best: a likelihood ratio of 20."""

_SAMPLES = (400, 3000, 20_000)
_BUDGET = 400_000  # For an opaque model, in the tether's units.
_MAX_CHECKED = 20
_CONTENDER_STEPS = 60
# In standard errors: how far off a rival must lie, and how near the same curve does.
_APART = 4.0
_SAME_CURVE = 0.02


class Rival(NamedTuple):
    point: Floats
    excess: float
    """Its χ² less the best fit's, in units of the noise."""


class Found(NamedTuple):
    best: Descent
    rivals: tuple[Rival, ...] = ()
    is_sound: bool = False


def search(problem: LeastSquares, given: Floats, *, is_brief: bool = False) -> Found:
    """`given` has NaN for each parameter to search for."""
    start = np.where(np.isnan(given), problem.model.parameters.usual_start(), given)
    tether = Tether(problem.function, _BUDGET // 8 if is_brief else _BUDGET)
    if problem.function.program is None and not tether.begin(start):
        return Found(minimise(problem, start))
    problem = problem.with_function(tether.tolerant())
    rounds, best = _explore(problem, given, start, tether, _SAMPLES[:1] if is_brief else _SAMPLES)

    # Soundness depends on the last derivatives taken, so it is judged after each descent.
    sound = [best] if is_sound(problem, best) else []
    polished = (minimise(problem, point, _CONTENDER_STEPS) for point in rounds.contenders())
    sound += [descent for descent in polished if is_sound(problem, descent)]
    sound.sort(key=lambda descent: descent.misfit)
    # A limit that no values reach, such as a spike on one row, must be clearly better to win.
    if not sound or excess(problem, sound[0], best) > AS_GOOD:
        return Found(best)
    close = [descent for descent in sound if excess(problem, descent, sound[0]) < AS_GOOD]
    best, *others = (_conventional(problem, rounds, descent) for descent in close or sound[:1])
    return Found(best, _rivals(problem, best, others), is_sound=True)


def better_than(problem: LeastSquares, descent: Descent) -> Found | None:
    """What a brief search finds, if that is clearly better than where a start led."""
    if len(descent.point) > _MAX_CHECKED:
        return None
    found = search(problem, np.full(len(descent.point), np.nan), is_brief=True)
    return found if found.is_sound and excess(problem, descent, found.best) > AS_GOOD else None


def with_linear_solved(problem: LeastSquares, point: Floats) -> Floats:
    if problem.function.program is None:
        return point
    projection = Projection(problem, ALL_ROWS, 1.0, Tether(problem.function, 0))
    rounds = Rounds(problem, projection, point, point[None])
    return rounds.points[0] if np.isfinite(rounds.misfits[0]) else point


def _explore(
    problem: LeastSquares, given: Floats, start: Floats, tether: Tether, sizes: tuple[int, ...]
) -> tuple[Rounds, Descent]:
    starts, residuals = start[None], None
    for size in sizes:
        projection = Projection(problem, *_sample(problem, size, residuals), tether)
        rounds = Rounds(problem, projection, given, starts)
        rounds.run()
        if isinstance(projection.rows, slice) or size == sizes[-1] or tether.is_spent:
            break
        starts = np.vstack([rounds.points[0], rounds.contenders()])
        if len(starts) > 1:
            residuals = problem.residuals(starts[0])
            continue
        best = minimise(problem, starts[0])
        residuals = problem.residuals(best.point)
        is_poor = leaves_a_pattern(problem, residuals, best.rounding(problem))
        if is_sound(problem, best) and not is_poor:
            return rounds, best
    return rounds, minimise(problem, rounds.points[0])


def excess(problem: LeastSquares, other: Descent, best: Descent) -> float:
    """How much worse `other` fits: the rise in χ², or its like where the noise is estimated."""
    floor = 100 * best.rounding(problem)
    worse, better = np.maximum([other.misfit, best.misfit], floor)
    dof = max(len(problem.y) - len(best.point), 1)
    if problem.model.observations.sigma is None:
        return float(2 * dof * np.log(worse / better))
    return float((worse**2 - better**2) / max(better**2 / dof, 1))


def _sample(
    problem: LeastSquares, size: int, residuals: Floats | None
) -> tuple[Integers | slice, Floats | float]:
    """Rows, half of them drawn by their residuals if those are known, and weights to undo that."""
    count = len(problem.y)
    size = max(size, 10 * len(problem.low))
    if count <= 1.5 * size:
        return ALL_ROWS, 1.0
    # Even steps would alias a wave.
    places = (np.arange(size) + np.random.Generator(np.random.Philox(0)).random(size)) / size
    if residuals is None or not 0 < (length := norms(residuals)) < math.inf:
        return (places * count).astype(np.int64), 1.0
    shares = (np.square(residuals / length) + 1 / count) / 2
    drawn = np.searchsorted(np.cumsum(shares), places).clip(0, count - 1)
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, np.sqrt(repeats / (count * shares[rows]))


def _conventional(problem: LeastSquares, rounds: Rounds, descent: Descent) -> Descent:
    share = math.sqrt(len(rounds.projection.y) / len(problem.y))
    effects = descent.effects * share
    point = Conventions(rounds, effects, descent.rounding(problem)).applied(descent.point)
    if point is descent.point:
        return descent
    moved = minimise(problem, point)
    return moved if excess(problem, moved, descent) < 0.01 else descent


def _rivals(problem: LeastSquares, best: Descent, others: list[Descent]) -> tuple[Rival, ...]:
    """Those that lie outside the errors of the best fit and of each other, on another curve."""
    noise = max(best.misfit, 100 * best.rounding(problem))
    noise /= math.sqrt(max(len(problem.y) - len(best.point), 1))
    noise = noise if problem.model.observations.sigma is None else max(noise, 1.0)

    def is_apart(one: Descent, other: Descent) -> bool:
        distance = norms(product(one.triangle[:-1, :-1], other.point - one.point))
        change = norms(problem.residuals(one.point) - problem.residuals(other.point))
        return bool(distance > _APART * noise and change > _SAME_CURVE * noise)

    kept = [best]
    for other in others:
        kept += [other] if all(is_apart(one, other) for one in kept) else []
    rivals = (Rival(descent.point, excess(problem, descent, best)) for descent in kept[1:])
    return tuple(rival for rival in rivals if rival.excess < AS_GOOD)
