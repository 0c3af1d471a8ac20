"""The result of a propagation."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.errors import listed
from ulam.results.digits import Digits
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.level import DEFAULT_LEVEL, check_level, percent
from ulam.results.result import Figures, Result

if TYPE_CHECKING:
    from ulam.statistics.quantiles import Quantiles

_SHARES_SHOWN = 8
_CORRELATIONS_SHOWN = 3


@stored("propagated-estimate")
@dataclass(frozen=True, eq=False, repr=False)
class Output(Estimate):
    """One output. Its `value` is the draws' mean, and its `error` their standard deviation.

    Attributes
    ----------
    mc_error
        The standard error of `value`. `mc_errors` has the others.
    linear
        The first-order answer.
    label
        Its name in print: ``y`` for a long formula.
    shares
        Each input's share of the variance. Correlated inputs share an entry, such as ``"a, b"``.
    has_variance
        If not, `value` and `error` mean little, and the median is printed in their place.
    """

    interval_rule: Quantiles
    label: str = field(kw_only=True)
    linear: Estimate = field(kw_only=True)
    shares: Mapping[str, float] = field(kw_only=True)
    has_variance: bool = field(kw_only=True)
    mc_error_of_error: float = field(kw_only=True)
    extra_digits: int = field(default=0, kw_only=True)

    def interval(
        self, level: float | None = None, *, shortest: bool = False
    ) -> tuple[float, float]:
        """The interval with equal chances on either side, or else the shortest one."""
        if not shortest:
            return super().interval(level)
        return self.interval_rule.shortest(self.level if level is None else check_level(level))

    def quantile(self, probability: float) -> float:
        """The value that this share of the draws lies below."""
        return float(self.interval_rule.at(check_level(probability)))

    def mc_errors(self, level: float | None = None) -> dict[str, float]:
        """The standard errors of `value`, `error`, and the `low` and `high` ends of `interval`."""
        tail = (1 - (self.level if level is None else check_level(level))) / 2
        low, high = map(self.interval_rule.standard_error, (tail, 1 - tail))
        return {"value": self.mc_error, "error": self.mc_error_of_error, "low": low, "high": high}

    def digits(self) -> Digits:
        digits = super().digits()
        if not self.has_variance:
            low, high = self.interval(DEFAULT_LEVEL)
            digits = Digits.following(self.quantile(0.5), (high - low) / 2, (low, high))
        return dataclasses.replace(digits, last_place=digits.last_place - self.extra_digits)

    def to_dict(self) -> dict[str, Any]:
        def plain(entries: Mapping[str, float]) -> dict[str, float | None]:
            return {key: finite_or_none(number) for key, number in entries.items()}

        low, high = self.interval(shortest=True)
        return super().to_dict() | {
            "shortest": {"low": low, "high": high},
            "mc_errors": plain(self.mc_errors()),
            "linear": self.linear.to_dict(),
            "shares": plain(self.shares),
        }


@stored("propagation")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Propagation(Result):
    """The distribution of a function of uncertain inputs. Index it for one output.

    Attributes
    ----------
    linear
        The first-order answer, as a result of its own.
    draws
        Of shape (draws, outputs): the first 131,072 at most, or all of them with ``keep=True``.
    """

    estimates: Sequence[Output]
    linear: Result
    draws: Floats

    if TYPE_CHECKING:

        def __getitem__(self, key: str | int) -> Output: ...

        def _only(self, attribute: str) -> Output: ...

    @property
    def mc_error(self) -> float:
        return self._only("mc_error").mc_error

    @property
    def median(self) -> float:
        return self._only("median").quantile(0.5)

    @property
    def shares(self) -> Mapping[str, float]:
        return self._only("shares").shares

    def interval(
        self, level: float | None = None, *, shortest: bool = False
    ) -> tuple[float, float]:
        return self._only("interval()").interval(level, shortest=shortest)

    def to_dict(self) -> dict[str, Any]:
        correlation = [list(map(finite_or_none, row)) for row in self.correlation]
        return super().to_dict() | {"correlation": correlation}

    def figures(self) -> Figures:
        """Each output's histogram with its interval, under the linear answer's density."""
        from ulam.propagation.plots import draw_outputs

        return {"The draws, and the linear answer": lambda: draw_outputs(self.estimates)}

    def _table(self) -> list[list[str]]:
        return [["", *self._titles()], *([e.label, *self._cells(e)] for e in self.estimates)]

    def _titles(self) -> list[str]:
        return ["mean", f"{percent(self.level)} interval", "shortest", "linear"]

    def _cells(self, estimate: Estimate) -> list[str]:
        assert isinstance(estimate, Output)
        digits = estimate.digits()
        intervals = (estimate.interval(shortest=is_shortest) for is_shortest in (False, True))
        aside = f" (sd {digits.number(estimate.error)})" if digits.errors[1:] else ""
        value = digits.measurement() + (aside if estimate.has_variance else " (median)")
        linear = estimate.linear
        if not math.isfinite(linear.value + linear.error):
            first_order = "none"
        elif estimate.error:
            beside = dataclasses.replace(digits, value=linear.value, errors=(linear.error,))
            first_order = beside.measurement()
        else:
            first_order = str(linear)
        ranges = [" to ".join(map(digits.number, ends)) for ends in intervals]
        return [value, *(ranges if estimate.error else ["", ""]), first_order]

    def _paragraphs(self) -> list[str]:
        return [*self._budget(), *super()._paragraphs()]

    def _budget(self) -> Iterator[str]:
        for output in self.estimates:
            ranked = sorted(output.shares.items(), key=lambda entry: -entry[1])
            if ranked[1:] and output.has_variance and ranked[0][1] > 0:
                parts = [
                    f"{f'({name})' if ', ' in name else name} {share:.0%}"
                    for name, share in ranked[:_SHARES_SHOWN]
                ]
                if rest := [share for _, share in ranked[_SHARES_SHOWN:]]:
                    parts.append(f"{len(rest)} more {sum(rest):.0%}")
                yield f"Variance of {output.label}: {', '.join(parts)}."
        if 1 < len(self) <= _CORRELATIONS_SHOWN:
            names, matrix = [output.label for output in self.estimates], self.correlation
            pairs = [(i, j) for i in range(len(self)) for j in range(i + 1, len(self))]
            shown = (f"{matrix[i, j]:z.3f} for {listed([names[i], names[j]])}" for i, j in pairs)
            yield f"Correlation: {'; '.join(shown)}."
