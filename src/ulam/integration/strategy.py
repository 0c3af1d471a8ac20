"""Decides which points to use, and when there are enough."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.vector import LANES
from ulam.integration.run import Job, Reading, Run
from ulam.integration.vegas import Map, blended

FEWEST_EFFECTIVE_POINTS = 100
HEAVY_TAIL = 0.7
DISAGREEMENT = 6.0

_SMALLEST_PILOTED_BUDGET = 4096
_MAPPED_COST = 1.5
_LARGEST_PILOT = 2**19


@dataclass(frozen=True)
class Goal:
    budget: int
    """The most points to spend."""
    rtol: float | None
    atol: float

    def tolerance(self, reading: Reading) -> Floats:
        return np.maximum((self.rtol or 0.0) * np.abs(reading.value), self.atol)

    def shortfall(self, reading: Reading) -> float:
        """By what factor the error must still fall."""
        # An integral of zero has no relative error to reach, so it ends beside ∫|f|.
        is_zero = np.abs(reading.value) < 3 * reading.error
        wanted = np.maximum(
            self.tolerance(reading), is_zero * 0.01 * (self.rtol or 0) * reading.size
        )
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(reading.error / wanted, nan=0.0, posinf=1e9).max())

    def points_needed(self, reading: Reading) -> float:
        if self.rtol is None:
            return self.budget
        return min(reading.n * self.shortfall(reading) ** (1 / reading.rate), self.budget)


def is_well_sampled(reading: Reading) -> bool:
    """Whether enough points carry each component for their spread to show its error."""
    is_even = (reading.effective_points >= FEWEST_EFFECTIVE_POINTS) & (reading.tail < HEAVY_TAIL)
    return bool(reading.hits.any() and (is_even | (reading.hits == 0)).all())


def integrate_by(method: str, job: Job, goal: Goal) -> tuple[Reading, list[Map]]:
    """The final run's reading, and any maps that were adapted on the way."""
    maps: list[Map] = []
    is_sobol, start = method in ("auto", "sobol"), 4 * _pilot_size(job)
    if method == "auto" and goal.budget < 16 * LANES:
        is_sobol = False
    if method == "vegas" or (method == "auto" and goal.budget >= _SMALLEST_PILOTED_BUDGET):
        maps, start = _explore(job, goal, is_sobol=is_sobol)
    left = goal.budget - job.spent
    edges: list[Floats | None] = [m.edges for m in maps] or [None] * (1 + is_sobol)
    if goal.rtol is None and is_sobol and left // 3 >= _power_of_two(left // 2):
        edges.append(edges[0])  # A third source uses more of a budget that is no power of two.
    run = Run(job, edges, is_sobol=is_sobol)
    most = _power_of_two(left // len(edges)) if is_sobol else left // len(edges)
    if goal.rtol is None:
        return run.extend(most), maps
    return _run_to_tolerance(run, goal, start // len(edges), most), maps


def _run_to_tolerance(run: Run, goal: Goal, each: int, most: int) -> Reading:
    patience = 2**11 * _pilot_size(run.job)
    while True:
        reading = run.extend(min(each, most))
        shortfall = goal.shortfall(reading)
        # A singularity's tail stays heavy for ever, where a peak's gives out.
        is_hopeless = reading.n >= patience and reading.tail.max() > HEAVY_TAIL
        if each >= most or is_hopeless or (shortfall <= 1 and is_well_sampled(reading)):
            return reading
        if run.is_sobol:
            each *= _power_of_two(int(np.clip(shortfall, 2, 16)))
        else:
            growth = np.clip(1.05 * shortfall**2, 1.2 if is_well_sampled(reading) else 4, 32)
            each = LANES * math.ceil(each * growth / LANES)


def _explore(job: Job, goal: Goal, *, is_sobol: bool) -> tuple[list[Map], int]:
    """The maps to use, if they help, and the points with which to start the final run."""
    size = min(_pilot_size(job), _power_of_two(max(goal.budget // 64, 4 * LANES)))
    budget = goal.budget / 3

    def pilot(maps: list[Map]) -> Reading:
        return Run(job, [m.edges for m in maps] or [None, None], is_sobol=is_sobol).extend(2 * size)

    def is_worth_more(reading: Reading, cost: float) -> bool:
        return not is_well_sampled(reading) or goal.points_needed(reading) > cost

    unmapped = pilot([]) if is_sobol else None
    # Adapting costs Python's time, in which compiled code would finish a short job.
    if unmapped and not is_worth_more(unmapped, size * (128 if job.function.is_compiled else 16)):
        return [], _start(goal, unmapped)
    maps = [Map.even(job.integrand.dimensions, size) for _ in range(2)]
    while True:
        _adapt(job, maps, budget)
        if (mapped := pilot(maps)).disagreement > DISAGREEMENT / 1.5:
            # One has found a peak that the other has not.
            maps = [Map(blended(maps), 2 * map_.size) for map_ in maps]
            _adapt(job, maps, budget)
            mapped = pilot(maps)
        if (
            size >= _LARGEST_PILOT
            or job.spent + 64 * size > budget
            or not is_worth_more(mapped, 512 * size)
        ):
            break
        size *= 4
        for map_ in maps:
            map_.size = max(map_.size, size)
    if unmapped is None:
        return maps, _start(goal, mapped)
    if unmapped.n < mapped.n:
        unmapped = unmapped.run.extend(mapped.run.each)
    if _is_map_better(unmapped, mapped, _MAPPED_COST if job.function.is_compiled else 1.0):
        return maps, _start(goal, mapped)
    return [], _start(goal, unmapped)


def _adapt(job: Job, maps: list[Map], budget: float) -> None:
    first, second = maps
    first.adapt(job, (job.spent + budget) / 2)
    second.adapt(job, budget)


def _is_map_better(unmapped: Reading, mapped: Reading, cost: float) -> bool:
    if not is_well_sampled(unmapped):
        return bool(mapped.hits.any())
    ratios = mapped.error[unmapped.error > 0] / unmapped.error[unmapped.error > 0]
    return is_well_sampled(mapped) and ratios.size > 0 and cost * ratios.max() < 1


def _start(goal: Goal, pilot: Reading) -> int:
    """As many points as would do if the error fell as 1/N."""
    return pilot.n * _power_of_two(int(np.clip(goal.shortfall(pilot) * 1.5, 1, 64)))


def _pilot_size(job: Job) -> int:
    return 512 if job.function.calls_users_code else 4096


def _power_of_two(at_most: int) -> int:
    return 1 << max(at_most.bit_length() - 1, 0)
