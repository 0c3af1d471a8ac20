"""The one exception and the one warning that Ulam raises, and helpers for wording them."""

import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the cause, the place and the remedy."""


class UnreliableResultWarning(UserWarning):
    """A result has entries in ``.problems``, and should not be trusted as it stands."""


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """Join items as in a sentence: ``a, b and c``."""
    *others, last = [str(item) for item in items] or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def excerpt(text: str) -> str:
    """The user's text in quotes, cut short if it would swamp a message."""
    return repr(text if len(text) <= 120 else f"{text[:100]}…")


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, with a leading space; empty if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def require_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an option whose value is not one of its choices."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} must be {listed(map(repr, choices), 'or')}, not {value!r}.")


def require_count(option: str, value: Any, fewest: int = 0, most: float = math.inf) -> int:
    """A whole number in a range, which may be written as a float such as 1e6."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and fewest <= value <= most and value < math.inf and value % 1 == 0):
        upwards = "up" if most == math.inf else f"to {most:,}"
        raise InputError(
            f"{option} must be a whole number from {fewest:,} {upwards}, not {value!r}."
        )
    return int(value)
