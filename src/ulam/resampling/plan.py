"""How a statistic will be resampled: in which units, and by which path."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ulam.arrays import Floats
from ulam.engine.locks import cached_unlocked
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.errors import InputError
from ulam.functions.graph import Untraceable
from ulam.functions.identity import graph_identity
from ulam.functions.interpreter import GraphMismatch
from ulam.resampling.by_loop import ByLoop
from ulam.resampling.by_order import ByOrder
from ulam.resampling.by_sums import BySums
from ulam.resampling.expansion import Expansion, NotExpandable, Quantile, Term
from ulam.resampling.inputs import Inputs
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.statistic import Statistic
from ulam.resampling.summaries import COPIES
from ulam.resampling.units import Units, block_length
from ulam.results.fingerprint import Fingerprint
from ulam.results.level import check_level
from ulam.statistics.diagnostics import is_clock

Path: TypeAlias = ByLoop | BySums | ByOrder


@dataclass(frozen=True, eq=False)
class Plan:
    statistic: Statistic
    names: Sequence[str]
    units: Units
    block: int | None
    level: float
    scheduler: Scheduler
    notes: Sequence[str]
    is_traced: bool
    fingerprint: Fingerprint | None

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        names: Sequence[str] | None,
        block: int | str | None,
        level: float,
        scheduler: Scheduler,
        compile: bool,
    ) -> Plan:
        statistic, strata, clusters, notes = inputs
        length = None
        if strata is not None or clusters is not None:
            if block is not None:
                raise InputError("block is for a series, and cannot go with strata or clusters.")
            units = Units.of_labels(
                np.zeros(statistic.sizes, np.int64) if strata is None else strata, clusters
            )
            if units.strata.max() < 2:
                raise InputError(f"An error needs at least two {units.noun} in one stratum.")
        elif block is not None:
            length = block_length(block, min(statistic.sizes), series_of(statistic))
            units = Units.of_circular_blocks(statistic.sizes, length)
        else:
            units = Units.of_rows(statistic.sizes)
        count = len(statistic.values)
        if names is None:
            names = statistic.names
        names = [names] if isinstance(names, str) else list(names)
        if len(set(names)) != count or len(names) != count:
            raise InputError(
                f"The statistic has {count} value(s), which need as many distinct names, not "
                f"{names}."
            )
        columns, level = statistic.data_columns, check_level(level)
        is_traced = compile and bool(columns)
        fingerprint = Fingerprint(*columns, strata, clusters) if columns else None
        return cls(statistic, names, units, length, level, scheduler, notes, is_traced, fingerprint)

    @property
    def has_strata(self) -> bool:
        return len(self.units.strata) > len(self.statistic.sizes)

    def untraced(self, obstacle: Untraceable | GraphMismatch) -> Plan:
        if batched := self.statistic.in_batches():
            return dataclasses.replace(self, statistic=batched, is_traced=False)
        note = f"The statistic runs as plain Python, which is slow: {obstacle}."
        return dataclasses.replace(self, is_traced=False, notes=[*self.notes, note])

    @property
    def inflation(self) -> float:
        """Blocks share the series' mean, and a stratum's rows share its own, which hides spread."""
        if self.block:
            return 1 / math.sqrt(1 - self.block / min(self.statistic.sizes))
        strata = self.units.strata
        return math.sqrt(strata.sum() / (strata - 1).sum()) if self.has_strata else 1.0

    @cached_unlocked
    def expansion(self) -> Expansion | None:
        """Raises `Untraceable` or `GraphMismatch` if a graph is wanted and cannot be had."""
        if not self.is_traced:
            return None
        statistic = self.statistic
        statistic.verify()
        try:
            expansion = Expansion(statistic)
        except NotExpandable:
            return None
        pairs = zip(expansion.outputs, statistic.values.tolist(), strict=True)
        if not all(math.isclose(expansion.full[k], value, rel_tol=1e-6) for k, value in pairs):
            statistic.verify(on_all_rows=True)
        return expansion

    def loop(self, units: Units) -> ByLoop:
        return ByLoop(self.statistic, units, self.is_traced)

    def path(self, units: Units) -> Path:
        loop, expansion = self.loop(units), self.expansion
        if expansion is None or not expansion.needs:
            return loop
        if all(isinstance(need, Term) for need in expansion.needs):
            return BySums(loop, expansion)
        arrays = {need[:2] for need in expansion.needs}
        is_ordered = all(isinstance(need, Quantile) for need in expansion.needs)
        if is_ordered and units.are_plain_rows and len(arrays) == len(dict(arrays)):
            return ByOrder(loop, expansion)
        return loop

    @cached_unlocked
    def jackknife_units(self) -> Units:
        return (
            Units.of_adjacent_blocks(self.statistic.sizes, self.block) if self.block else self.units
        )

    def leave_outs(
        self, most_calls: int, partial: Callable[[LeaveOuts], Any] | None = None
    ) -> LeaveOuts:
        """Without each unit, or without each of `most_calls` groups if each would be a call."""
        path = self.path(self.jackknife_units)
        groups = self.jackknife_units.groups(most_calls if isinstance(path, ByLoop) else None)
        numbers = COPIES * int(groups.strata.sum()) * len(self.names)
        require_memory("The leave-outs", numbers, "Estimate fewer quantities at a time.")
        with warnings.catch_warnings():
            # NumPy warns of a variance of one row; so does the result.
            if groups.strata.min() <= 2:
                warnings.simplefilter("ignore", RuntimeWarning)
            if partial and isinstance(path, ByLoop):
                shifts = path.leave_out(
                    None,
                    groups,
                    self.scheduler,
                    lambda done, found: partial(LeaveOuts.of_sample(done, found, groups.strata)),
                )
            else:
                shifts = path.leave_out(None, groups, self.scheduler)
        return LeaveOuts(shifts[0], groups.strata)

    def identity(self) -> dict[str, Any]:
        """What a checkpoint knows it by."""
        statistic = self.statistic
        function: Any = statistic.function
        with contextlib.suppress(Untraceable, GraphMismatch):
            if self.is_traced:
                statistic.verify()
                function = graph_identity(statistic.program(statistic.sizes))
        return {
            "the data": statistic.arguments,
            "the strata, clusters or blocks": self.units,
            "the statistic": function,
            # Called afresh, which shows whether it keeps state or draws random numbers.
            "the statistic's value": statistic.call_on(
                [a[None].copy() for a in statistic.arguments]
            ),
            "compile": self.is_traced,
            "vectorized": statistic.vectorized,
            "level": self.level,
        }

    def is_smooth(self, k: int) -> bool | None:
        """Whether an output is a differentiable function of sums; None if that is not known."""
        if self.quantiles_of(k):
            return False
        return True if self.expansion is not None and not self.expansion.has_corners(k) else None

    def quantiles_of(self, k: int) -> list[Quantile]:
        return [] if self.expansion is None else self.expansion.quantiles_of(k)

    def heading(self) -> list[str]:
        sizes, units = self.statistic.sizes, self.units
        described = f"{' and '.join(map(str, sizes))} rows"
        if len(sizes) > 1:
            described += ", in independent samples"
        if units.noun == "clusters":
            described += f", in {units.count} clusters"
        if self.has_strata:
            described += f", in {len(units.strata)} strata"
        if self.block:
            described += f", in blocks of {self.block}"
        return [f"{described}."]


def series_of(statistic: Statistic) -> list[Floats]:
    """The columns in which to look for memory: those that it reads, but for a clock."""
    return [column for column in statistic.data_columns if not is_clock(column)]
