"""Decides which points to use, and when there are enough."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.vector import LANES
from ulam.integration.peaks import even_look, far_look, overlooks, with_forks, with_lost_peaks
from ulam.integration.reading import Reading
from ulam.integration.run import NO_MAP, Job, Run
from ulam.integration.sampler import Points
from ulam.integration.vegas import Map, pooled

FEWEST_EFFECTIVE_POINTS = 100
HEAVY_TAIL = 0.7
DISAGREEMENT = 6.0

_SMALLEST_PILOTED_BUDGET = 4096
_MAPPED_COST = 1.5
_LARGEST_PILOT = 2**19
_PATIENCE = 2**11
_LOOK_SHARE = 6
_LOOK_COORDINATES, _LOOK_VALUES = 2**18, 2**22


@dataclass(frozen=True)
class Goal:
    budget: int
    """The most points to spend."""
    rtol: float | None
    atol: float
    is_default: bool = False

    def tolerance(self, reading: Reading) -> Floats:
        return np.maximum((self.rtol or 0.0) * np.abs(reading.value), self.atol)

    def shortfall(self, reading: Reading) -> float:
        """By what factor the error must still fall."""
        worst, rtol = 0.0, self.rtol or 0.0
        columns = reading.value.tolist(), reading.error.tolist(), reading.size.tolist()
        for value, error, size in zip(*columns, strict=True):
            # An integral of zero has no relative error to reach, so it ends beside ∫|f|.
            is_zero = abs(value) < 3 * error
            wanted = max(rtol * abs(value), self.atol, is_zero * 0.01 * rtol * size)
            worst = max(worst, error / wanted if wanted else math.inf if error else 0.0)
        return min(worst, 1e9)

    def points_needed(self, reading: Reading) -> float:
        """To finish, going on as this run is going."""
        if self.rtol is None:
            return self.budget
        return min(reading.n * self.shortfall(reading) ** (1 / reading.rate), self.budget)

    def needs_more_than(self, reading: Reading, points: float) -> bool:
        return not is_well_sampled(reading) or self.points_needed(reading) > points


def is_well_sampled(reading: Reading) -> bool:
    """Whether enough points carry each component for their spread to show its error."""
    signs = zip(reading.effective_points.tolist(), reading.tail.tolist(), strict=True)
    seen = [(effective, tail) for effective, tail in signs if effective]
    return bool(seen) and all(e >= FEWEST_EFFECTIVE_POINTS and t < HEAVY_TAIL for e, t in seen)


def integrate_by(method: str, job: Job, goal: Goal) -> tuple[Reading, list[Map]]:
    """The final run's reading, and any maps that were adapted on the way."""
    size = min(_pilot_size(job), _power_of_two(max(goal.budget // 64, 4 * LANES)))
    is_sobol = method == "sobol" or (method == "auto" and goal.budget >= 16 * LANES)
    maps: list[Map] = []
    start = 4 * _pilot_size(job)
    if method == "vegas":
        maps, pilot = _adapted(job, goal, size, _far_looks(job, goal), is_sobol=False)
        start = _start(goal, pilot)
    elif method == "auto" and goal.budget >= _SMALLEST_PILOTED_BUDGET:
        pilot = Run(job, [NO_MAP] * 2, is_sobol=True).extend(2 * size)
        looks = _far_looks(job, goal)
        # Adapting costs Python's time, in which compiled code would finish a short job.
        short = size * (128 if job.function.is_compiled else 16)
        if any(overlooks(pilot, look) for look in looks):
            maps, pilot = _adapted(job, goal, size, looks, is_sobol=True)
        elif goal.needs_more_than(pilot, short):
            maps, pilot = _better_of(pilot, *_adapted(job, goal, size, looks, is_sobol=True))
        elif goal.rtol is not None:
            most = _power_of_two((goal.budget - job.spent + pilot.n) // 2)
            return _run_to_tolerance(pilot, goal, most), []
        start = _start(goal, pilot)

    # Whatever was chosen starts afresh, so that a pilot's luck never reaches the answer.
    left = goal.budget - job.spent
    grids = [map_.grid for map_ in maps] or [NO_MAP] * (1 + is_sobol)
    if goal.rtol is None and is_sobol and left // 3 >= _power_of_two(left // 2):
        grids.append(grids[0])  # A third source uses more of a budget that is no power of two.
    run = Run(job, grids, is_sobol=is_sobol)
    most = _power_of_two(left // len(grids)) if is_sobol else left // len(grids)
    if goal.rtol is None:
        return run.extend(most), maps
    return _run_to_tolerance(run.extend(min(start // len(grids), most)), goal, most), maps


def _run_to_tolerance(reading: Reading, goal: Goal, most: int) -> Reading:
    run = reading.run
    while run.each < most:
        shortfall = goal.shortfall(reading)
        # A singularity's tail stays heavy for ever, where a peak's gives out.
        is_hopeless = (
            reading.n >= _PATIENCE * _pilot_size(run.job) and reading.tail.max() > HEAVY_TAIL
        )
        is_searching = reading.n < _PATIENCE * _pilot_size(run.job) and reading.is_featureless
        if is_hopeless or (shortfall <= 1 and is_well_sampled(reading) and not is_searching):
            break
        if run.is_sobol:
            growth: float = _power_of_two(int(min(max(1.4 * shortfall, 2), 16)))
        else:
            growth = min(max(1.05 * shortfall**2, 1.2 if is_well_sampled(reading) else 4), 32)
        reading = run.extend(min(LANES * math.ceil(run.each * growth / LANES), most))
    return reading


def _adapted(
    job: Job, goal: Goal, size: int, looks: list[Points], *, is_sobol: bool
) -> tuple[list[Map], Reading]:
    """Two maps, refined for as long as that is cheap beside the final run, and a trial of them."""
    budget, evenness = goal.budget / 3, 0.0
    maps = [Map.even(job.integrand.dimensions, size) for _ in range(2)]
    while True:
        trial = _adapt(job, maps, budget, 2 * size, is_sobol)
        if trial.disagreement > DISAGREEMENT / 1.5:
            # One has found a peak that the other has not.
            maps = [dataclasses.replace(map_, size=2 * map_.size) for map_ in pooled(maps)]
            trial = _adapt(job, maps, budget, 2 * size, is_sobol)
        # Larger steps are worth their cost only while they make the terms more even.
        previous, evenness = evenness, float(trial.effective_points.min()) / trial.n
        has_levelled_off = is_well_sampled(trial) and evenness < 1.15 * previous < 0.5
        is_affordable = size < _LARGEST_PILOT and job.spent + 64 * size <= budget
        if has_levelled_off or not (is_affordable and goal.needs_more_than(trial, 512 * size)):
            finest = trial.error * trial.n / goal.budget
            negligible = 0.1 * np.maximum(goal.tolerance(trial), finest)
            looks = [*looks, even_look(job, _look_size(job, goal, trial))]
            maps, trial = with_lost_peaks(maps, trial, looks, 1.5 * budget, negligible)
            is_long = goal.needs_more_than(trial, 64 * size)
            return with_forks(maps, trial, 1.5 * budget) if is_long else (maps, trial)
        size *= 4
        for map_ in maps:
            map_.size = max(map_.size, size)


def _far_looks(job: Job, goal: Goal) -> list[Points]:
    if not job.integrand.domain.infinite_faces:
        return []
    most = min(8 * _pilot_size(job), _largest_look(job))
    return [far_look(job, _power_of_two(min(most, goal.budget // _LOOK_SHARE)))]


def _look_size(job: Job, goal: Goal, trial: Reading) -> int:
    """A longer run looks harder for what its maps leave out."""
    most, wanted = _largest_look(job), int(goal.points_needed(trial)) // _LOOK_SHARE
    if job.function.is_compiled:
        wanted = max(wanted, min(most // 8, goal.budget // _LOOK_SHARE))
    return _power_of_two(min(max(wanted, LANES), most))


def _largest_look(job: Job) -> int:
    """An even look sees little in many dimensions, however long; and all its values are kept."""
    return min(_LOOK_COORDINATES // job.integrand.dimensions, _LOOK_VALUES // job.function.rows)


def _adapt(job: Job, maps: list[Map], budget: float, trial_size: int, is_sobol: bool) -> Reading:
    first, second = maps
    first.adapt(job, (job.spent + budget) / 2)
    second.adapt(job, budget)
    return Run(job, [first.grid, second.grid], is_sobol=is_sobol).extend(trial_size)


def _better_of(unmapped: Reading, maps: list[Map], mapped: Reading) -> tuple[list[Map], Reading]:
    if unmapped.n < mapped.n:
        unmapped = unmapped.run.extend(mapped.run.each)
    if is_well_sampled(unmapped):
        cost = _MAPPED_COST if mapped.run.job.function.is_compiled else 1.0
        is_better = is_well_sampled(mapped) and (cost * mapped.error <= unmapped.error).all()
    else:
        is_better = mapped.hits.any()
    return (maps, mapped) if is_better else ([], unmapped)


def _start(goal: Goal, pilot: Reading) -> int:
    """As many points as would do if the error fell as 1/N."""
    return pilot.n * _power_of_two(int(min(max(1.4 * goal.shortfall(pilot), 1), 64)))


def _pilot_size(job: Job) -> int:
    return 512 if job.function.calls_users_code else 4096


def _power_of_two(at_most: int) -> int:
    return 1 << max(at_most.bit_length() - 1, 0)
