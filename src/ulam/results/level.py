"""The coverage of intervals."""

import numbers

from ulam.errors import InputError

DEFAULT_LEVEL = 0.6827


def check_level(level: float) -> float:
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95 for 95%, not {level!r}.")
    return float(level)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"
