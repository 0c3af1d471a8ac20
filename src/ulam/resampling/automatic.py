"""The default interval for a statistic: whichever rule covers best for its kind.

`benchmarks/coverage` measures each choice here.
"""

import math

import numpy as np

from ulam.arrays import Floats
from ulam.resampling.checks import Findings
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.scales import Scale, natural_scales
from ulam.results.estimate import Interval
from ulam.statistics.diagnostics import distinct, thinned
from ulam.statistics.intervals import (
    Clipped,
    Hull,
    OrderStatistics,
    Percentile,
    SkewedStudent,
    StretchedPercentile,
    Transformed,
    replicate_quantile,
)

# Jackknife and bootstrap errors further apart than this mean that the jackknife has failed.
_DISAGREEMENT = 1.5
_MAX_STRATA_PADDED = 8


class Automatic:
    """A `Rule`, which remembers what it chose."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.plan = findings, findings.plan
        self.chosen: dict[str, None] = {}
        self._scales: list[Scale] = []

    def __call__(self, k: int, ordered: Floats) -> Interval:
        name, interval = self._choose(k, float(self.plan.statistic.values[k]), ordered)
        self.chosen[name] = None
        return interval

    def _choose(self, k: int, value: float, ordered: Floats) -> tuple[str, Interval]:
        plan, left = self.plan, self.findings.left
        if plan.block:
            dof = min(plan.statistic.sizes) / plan.block - 1
            # The joins between blocks bias a statistic such as an autocorrelation.
            centred = ordered + (value - replicate_quantile(ordered, 0.5))
            return "stretched percentile", StretchedPercentile(value, centred, dof, plan.inflation)
        expansion = plan.expansion if plan.units.are_plain_rows else None
        if expansion and (quantile := expansion.quantiles.get(expansion.outputs[k])):
            data = expansion.ordered(quantile.array)
            return "order-statistic", OrderStatistics(value, data, quantile.probability)
        is_smooth = plan.is_smooth(k)
        if (
            left is None
            or self.findings.is_degenerate(k)
            or (not is_smooth and self._fails(k, ordered))
        ):
            dof = float((plan.units.strata - 1).sum())
            return "stretched percentile", StretchedPercentile(value, ordered, dof, plan.inflation)

        own = LeaveOuts(left.shifts[:, [k]], left.strata)
        self._scales = self._scales or natural_scales(plan.statistic, plan.expansion)
        scale = self._scales[k]
        low, high = (0.0, 1.0) if _is_share(value, own) else (-math.inf, math.inf)
        with np.errstate(all="ignore"):
            if scale.name == "log" and ordered[0] >= 0:
                low, logs = 0.0, LeaveOuts(np.log1p(own.shifts / value), own.strata)
                if math.isfinite(logs.errors[0]):
                    return "log jackknife-t", _of_spread(value, logs, scale)
            elif scale.name == "arctanh" and max(-ordered[0], ordered[-1]) < 1 + 1e-9:
                low, high, centre = -1.0, 1.0, np.arctanh(value)
                # The jackknife overstates the error on this scale.
                shrunk = (np.arctanh(value + own.shifts) - centre) * (1 - 1 / len(own.shifts))
                if math.isfinite((fisher := LeaveOuts(shrunk, own.strata)).errors[0]):
                    return "arctanh jackknife-t", Transformed(_student(centre, fisher), "tanh")
        interval: Interval = _student(value, own, float(own.acceleration[0]))
        interval = interval if is_smooth else Hull(interval, Percentile(ordered))
        return "skewed jackknife-t", Clipped(interval, low, high)

    def _fails(self, k: int, ordered: Floats) -> bool:
        assert self.findings.left is not None
        error, units = self.findings.left.errors[k], self.plan.units.strata.min()
        if self.findings.is_rough(k):
            return True
        ratio = np.std((ordered - ordered[0]) / error) * math.sqrt(units / max(units - 1, 1))
        return not 1 / _DISAGREEMENT < ratio < _DISAGREEMENT


def _student(value: float, left: LeaveOuts, acceleration: float = 0.0) -> SkewedStudent:
    return SkewedStudent(value, left.errors[0], left.dof[0], acceleration, _half_step(left))


def _of_spread(value: float, logs: LeaveOuts, scale: Scale) -> Interval:
    """Each side is lengthened by 1 + z² times the scale's allowance for it."""
    lower, upper = (
        _student(math.log(value), logs, side / SkewedStudent.SKEW_ALLOWANCE)
        for side in (-scale.below, scale.above)
    )
    return Transformed(Hull(lower, upper), "exp")


def _is_share(value: float, left: LeaveOuts) -> bool:
    """Whether it is some count of the rows over their number, and so lies between 0 and 1."""
    rows = len(left.shifts)
    removed = value * rows - (value + thinned(left.shifts[:, 0])) * (rows - 1)
    return 0 < value < 1 and bool((np.minimum(np.abs(removed), np.abs(removed - 1)) < 1e-6).all())


def _half_step(left: LeaveOuts) -> float:
    """For discrete data, half the least amount by which one row can move the statistic."""
    grain = 1e-9 * left.errors[0]
    if not grain or len(left.strata) > _MAX_STRATA_PADDED:
        return 0.0
    steps = [0.0]
    for shifts in map(thinned, np.split(left.shifts[:, 0], left.strata.cumsum()[:-1])):
        gaps = np.diff(distinct(shifts))
        if 1 <= len(gaps := gaps[gaps > grain]) < len(shifts) // 2:
            steps.append(gaps.min() / 2)
    return max(steps)
