"""Variable projection: the misfit at many points at once, with linear parameters solved for."""

import numpy as np

from ulam.arrays import Flags, Floats, Integers
from ulam.engine.linalg import norms, svd, triangular_factor
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.search.scales import Axis
from ulam.fitting.search.tether import Tether
from ulam.functions.interpreter import evaluate, node_values

_BATCH_CELLS = 2**16
_MAX_STEPS = 40
# In units of χ²: the gain too small to pursue, and the lag at which a slow point is given up.
_SETTLED = 1e-4
_HOPELESS = 30
_DAMPINGS = np.array([0.0, 1.0, 30.0])
_DEPENDENT = 1e-11
_DIFFERENCE = 1e-5


class Projection:
    """A least-squares problem on some of its rows, which `weights` scale to stand for them all."""

    def __init__(
        self, problem: LeastSquares, rows: Integers | slice, weights: Floats | float, tether: Tether
    ) -> None:
        self.rows, self.tether, self.low, self.high = rows, tether, problem.low, problem.high
        self.y, self.weights = problem.y[rows], problem.weights[rows] * weights
        function = problem.function
        self.is_opaque = function.program is None
        is_whole = self.is_opaque or isinstance(rows, slice)
        self.function = function if is_whole else function.at_rows(np.asarray(rows))
        self.dof = max(len(self.y) - len(self.low), 1)
        self.size = float(norms(self.y * self.weights))
        predictors = problem.model.observations.predictors or [
            np.arange(len(problem.y), dtype=float)
        ]
        self.axes = [Axis(x, rows) for x in predictors]
        self.separate([])

    def separate(self, linear: list[int]) -> None:
        self.linear = linear
        self.nonlinear = [k for k in range(len(self.low)) if k not in linear]
        program = self.function.with_derivatives
        self._columns = program and program.with_outputs([*(1 + k for k in linear), 0])

    def values(self, points: Floats) -> Floats:
        if self.is_opaque:
            return self.tether.values(points, self.rows)
        return self.function.values(points, exploring=True)

    def residuals(self, points: Floats) -> Floats:
        return (self.y - self.values(points)) * self.weights

    def is_aliased(self, points: Floats) -> Flags:
        """Whether a sine in the graph turns faster than the rows can show."""
        program, found = self.function.program, np.zeros(len(points), bool)
        if program is None or not program.is_row_wise:
            return found
        angles = [n.args[0] for n in program.nodes if n.op in ("sin", "cos") and n.length]
        if angles:
            ends = np.concatenate([axis.order[[0, -1]] for axis in self.axes])
            values = node_values(program, points, ends, through=max(angles))
            fastest = 1.001 * np.pi * sum(axis.span / axis.spacing for axis in self.axes)
            furthest = 100 * self._resolution
            for angle in map(values.__getitem__, angles):
                found |= (np.ptp(angle, axis=-1) > fastest) | (np.abs(angle[..., 0]) > furthest)
        return found

    def solve(self, points: Floats) -> tuple[Floats, Floats]:
        """The points with their best linear parameters, and misfits: infinite if undefined."""
        size = len(self.linear)
        parts = [self._linear_columns(points[part]) for part in self._batches(len(points), size)]
        triangles = np.concatenate(parts)
        solved = _back_substitute(triangles)
        inside = solved.clip(self.low[self.linear], self.high[self.linear])
        if (is_held := (inside < solved) | (inside > solved)).any():
            # A held column gives way to one that only it can fit, in a row of its own.
            rest = np.concatenate([triangles, np.zeros_like(triangles[:, 1:])], axis=1)
            rest[..., :-1] *= ~is_held[:, None]
            rest[:, : size + 1, -1] = _left_over(triangles, inside * is_held)
            rest[:, size + 1 :, :-1] = is_held[:, None] * np.eye(size)
            solved = np.where(is_held, inside, _back_substitute(triangular_factor(rest)))
            inside = solved.clip(self.low[self.linear], self.high[self.linear])
        points = points.copy()
        points[:, self.linear] = inside
        misfits = norms(_left_over(triangles, inside))
        return points, np.where(np.isfinite(misfits + points.sum(axis=1)), misfits, np.inf)

    def descend(self, points: Floats, misfits: Floats, to_beat: float) -> tuple[Floats, Floats]:
        """Levenberg-Marquardt from each point on Kaufman's Jacobian, with three dampings a step."""
        points, misfits, size = points.copy(), misfits.copy(), len(self.linear)
        dampings, differences = np.full(len(points), 0.01), np.zeros(points.shape)
        active = np.flatnonzero(np.isfinite(misfits))
        is_slow = ~self.is_aliased(points)
        for step in range(_MAX_STEPS):
            if not (len(active) and self.nonlinear) or self.tether.is_spent:
                break
            batches = (active[part] for part in self._batches(len(active), len(self.low)))
            parts = [self._linearised(points[batch], differences[batch]) for batch in batches]
            triangles, differences[active] = map(np.concatenate, zip(*parts, strict=True))
            if self.is_opaque:
                # A curve that hangs on a wild phase's last digits can fit by rounding.
                sways = self._sways(points[active], triangles)[:, self.nonlinear].max(axis=1)
                misfits[active[sways > 1e5 * self._resolution]] = np.inf
            triangles = np.nan_to_num(triangles[:, size:-1, size:], posinf=0, neginf=0)
            lengths = np.maximum(norms(triangles[..., :-1], axis=1), 1e-300)
            left, singular, right = svd(triangles[..., :-1] / lengths[:, None])
            slopes = np.einsum("pij,pi->pj", left, triangles[..., -1]) * (singular > _DEPENDENT)

            best = max(min(to_beat, misfits.min()), 1e-13 * self.size)
            gain = np.square(slopes / best).sum(axis=1) * self.dof
            lag = (np.square(misfits[active] / best) - 1) * self.dof
            is_going = (
                (gain > _SETTLED) & np.isfinite(lag) & ((step < 2) | (lag - 10 * gain < _HOPELESS))
            )
            active, lengths, singular, slopes, right = (
                array[is_going] for array in (active, lengths, singular, slopes, right)
            )
            if not len(active):
                break

            tried = np.multiply.outer(_DAMPINGS, dampings[active])
            moves = singular * slopes / (singular**2 + tried[..., None] + 1e-300)
            trials = np.repeat(points[None, active], len(tried), axis=0)
            trials[..., self.nonlinear] += np.einsum("tpi,pij->tpj", moves, right) / lengths
            trials, found = self.solve(trials.reshape(-1, len(self.low)).clip(self.low, self.high))
            found[self.is_aliased(trials) & np.tile(is_slow[active], len(tried))] = np.inf
            choice = found.reshape(tried.shape).argmin(axis=0)
            chosen = choice * len(active) + np.arange(len(active))
            is_better = found[chosen] < misfits[active]
            dampings[active] *= np.where(is_better, np.where(choice == 2, 5, 0.1), 1000)
            moved, chosen = active[is_better], chosen[is_better]
            points[moved], misfits[moved] = trials[chosen], found[chosen]
            active = active[dampings[active] < 1e7]
        return points, misfits

    @property
    def _resolution(self) -> float:
        """x in its own steps. No frequency that the rows can show needs a phase far beyond it."""
        return sum(np.abs(axis.x).max() / axis.spacing for axis in self.axes)

    def sways(self, points: Floats) -> Floats:
        """Each parameter's size times its effect. A frequency's or a period's counts its turns."""
        _, steps = self._linearised(points, np.zeros(points.shape))
        return self._sways(points, self._linearised(points, steps)[0])

    def _sways(self, points: Floats, triangles: Floats) -> Floats:
        effects = norms(triangles[..., :-1], axis=1)[:, np.argsort(self.linear + self.nonlinear)]
        return np.abs(points) * effects / self.size

    def _batches(self, points: int, columns: int) -> list[slice]:
        size = max(_BATCH_CELLS // (len(self.y) * (1 + columns)), 1)
        return [slice(k, k + size) for k in range(0, points, size)]

    def _linear_columns(self, points: Floats) -> Floats:
        """The triangles of the linear parameters' columns, and what they have to explain."""
        points, size = points.copy(), len(self.linear)
        if self._columns is not None:
            points[:, self.linear] = 0.0
            return self._triangles(evaluate(self._columns, points, guarded=False))
        low, high = self.low[self.linear], self.high[self.linear]
        base, unit = np.clip(0.0, low, high), np.abs(self.y).max() or 1.0
        unit = np.maximum(unit, np.abs(base))
        moved = np.clip(base + np.where(base < high, unit, -unit), low, high)
        points[:, self.linear] = base
        columns = self._differences(
            points, self.linear, np.broadcast_to(moved, (len(points), size))
        )
        columns[-1] -= np.einsum("i,ipr->pr", base, columns[:-1])
        return self._triangles(columns)

    def _linearised(self, points: Floats, steps: Floats) -> tuple[Floats, Floats]:
        """The triangles of [J r], linear parameters first, and the next steps for differences."""
        order, program = self.linear + self.nonlinear, self.function.with_derivatives
        if program is not None:
            columns = evaluate(program, points, guarded=False)[[*(1 + k for k in order), 0]]
            return self._triangles(columns), steps
        sizes = np.where(points == 0, 1.0, np.abs(points))
        steps = np.where(steps > 0, steps, 1e-9 * sizes).clip(1e-14 * sizes, 1e-3 * sizes)
        steps[:, self.linear] = 1e-3 * sizes[:, self.linear]
        moved = points + np.where(points + steps > self.high, -steps, steps)
        columns = self._differences(points, order, moved[:, order])
        steps[:, order] = _DIFFERENCE * np.ptp(self.y) / np.abs(columns[:-1]).max(axis=2).T
        return self._triangles(columns), steps

    def _differences(self, points: Floats, which: list[int], moved: Floats) -> Floats:
        """The slope as each of these parameters takes its moved value, and then the values."""
        stencil = np.repeat(points[None], len(which) + 1, axis=0)
        stencil[np.arange(len(which)), :, which] = moved.T
        values = self.values(stencil.reshape(-1, points.shape[1])).reshape(*stencil.shape[:2], -1)
        values[:-1] -= values[-1]
        values[:-1] /= (moved - points[:, which]).T[..., None]
        return values

    def _triangles(self, columns: Floats) -> Floats:
        np.subtract(self.y, columns[-1], out=columns[-1])
        columns *= self.weights
        if len(self.y) < len(columns):
            columns = np.pad(columns, [(0, 0), (0, 0), (0, 1)])
        return triangular_factor(columns.transpose(1, 2, 0))


def _back_substitute(triangles: Floats) -> Floats:
    """The least-squares coefficients, with zero for a column that adds nothing."""
    solved = np.zeros((len(triangles), triangles.shape[1] - 1))
    lengths = np.abs(triangles).max(axis=1)
    for k in reversed(range(solved.shape[1])):
        pivot, rest = triangles[:, k, k], np.einsum("pj,pj->p", triangles[:, k, :-1], solved)
        is_new = np.abs(pivot) > _DEPENDENT * lengths[:, k]
        solved[:, k] = np.where(is_new, (triangles[:, k, -1] - rest) / pivot, 0.0)
    return solved


def _left_over(triangles: Floats, coefficients: Floats) -> Floats:
    return triangles[..., -1] - np.einsum("pij,pj->pi", triangles[..., :-1], coefficients)
