"""Numbers written to the digits that their error supports."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

_LOPSIDED_RATIO = 1.2
_SWOLLEN_RATIO = 10
_FLOAT_DIGITS = 16
_EXACT_DIGITS = 10

_SIZE = r"(?:\d+(?:\.\d+)?|inf|nan)"
_NUMBERS = re.compile(
    rf"(?<![\w.,])(?P<bracket>\()?(?P<value>-?{_SIZE})"
    rf"(?: ± (?P<error>{_SIZE})| \+(?P<up>{_SIZE}) -(?P<down>{_SIZE}))?"
    r"(?(bracket)\))(?:e(?P<exponent>[-+]?\d+))?(?!\w|[.,]\d)"
)


@dataclass(frozen=True)
class Digits:
    """How to write a value and the numbers that go with it."""

    value: float
    errors: tuple[float, ...]
    """None, one, or the distances up and down."""
    last_place: int
    exponent: int

    @classmethod
    def following(cls, value: float, error: float, interval: tuple[float, float]) -> Digits:
        """Two digits of the error, or of each side of a lopsided one-sigma interval."""
        sides = interval[1] - value, value - interval[0]
        is_lopsided = min(sides) >= 0 and max(sides) > _LOPSIDED_RATIO * min(sides)
        # A few wild draws can swell the error until its digits would hide the value and interval.
        is_swollen = min(sides) > 0 and error > _SWOLLEN_RATIO * max(sides)
        errors = sides if is_lopsided or is_swollen else (error,) if error != 0 else ()
        sizes = [size for size in errors if 0 < size < math.inf]
        magnitude = _place(max([abs(value) if math.isfinite(value) else 0.0, *sizes]))
        if sizes:
            # A side far shorter than the other, as next to a bound, does not set the digits.
            last_place = _place(max(min(sizes), max(sizes) / 10)) - 1
        else:
            significant = Decimal(f"{value:.{_EXACT_DIGITS}g}").normalize()
            last_place = significant.adjusted() + 1 - len(significant.as_tuple().digits)
        last_place = max(last_place, magnitude - _FLOAT_DIGITS)
        is_plain = magnitude >= -3 and (magnitude <= 5 or last_place <= 0)
        return cls(value, errors, last_place, 0 if is_plain else magnitude)

    def measurement(self) -> str:
        """Such as `0.55 ± 0.13`, `0.92 +0.15 -0.12` or `(6.63 ± 0.12)e-34`."""
        if not self.errors:
            return self.number(self.value)
        signs = ("± ",) if len(self.errors) == 1 else ("+", "-")
        parts = [sign + self._mantissa(e) for sign, e in zip(signs, self.errors, strict=True)]
        text = " ".join([self._mantissa(self.value), *parts])
        return f"({text})e{self.exponent}" if self.exponent else text

    def number(self, number: float) -> str:
        suffix = f"e{self.exponent}" if self.exponent and math.isfinite(number) else ""
        return self._mantissa(number) + suffix

    def _mantissa(self, number: float) -> str:
        if not math.isfinite(number):
            return str(number)
        # Decimal shifts the point exactly, at any exponent.
        units = round(Decimal(number).scaleb(-self.last_place))
        return f"{Decimal(units).scaleb(self.last_place - self.exponent):f}"


def pieces(cell: str) -> Iterator[tuple[str, dict[str, str] | None]]:
    """Each stretch of words in a cell, and the parts of the number after it, to be typeset."""
    end = 0
    for match in _NUMBERS.finditer(cell):
        yield cell[end : match.start()], match.groupdict("")
        end = match.end()
    yield cell[end:], None


def _place(size: float) -> int:
    """The power of ten of the leading digit, once rounded to two digits."""
    return Decimal(f"{size:.1e}").adjusted() if size else 0
