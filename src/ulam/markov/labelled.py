"""Numbers with the names that stood above them and beside them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov.states import States, some

# Not "average" or "mean", which are likelier to be a state.
TOTAL = re.compile(r"(?:grand |row |column )?(?:totals?|sum|summe|gesamt|all):?", re.IGNORECASE)
_ROUNDING = 0.025


class Labelled(NamedTuple):
    """Numbers as they were written, the names of their states if any, and notes."""

    numbers: Any
    labels: Sequence[Any] | None
    notes: Sequence[str] = ()


def matched(
    numbers: Floats, top: list[Any] | None, side: list[Any] | None, notes: Sequence[str] = ()
) -> Labelled:
    """Put the columns in the order of the rows."""
    if top is None or side is None:
        return Labelled(numbers, top or side, notes)
    States(len(side), side)
    for key in (str, _loosely):
        places = {key(label): at for at, label in enumerate(top)}
        if len(places) == len(top) and set(places) == set(map(key, side)):
            return Labelled(numbers[:, [places[key(label)] for label in side]], side, notes)
    numbering = [str(at) for at in range(len(top))]  # which pandas writes in place of no names
    for numbered, named in ((top, side), (side, top)):
        if list(map(str, numbered)) == numbering and not all(str(n).isdecimal() for n in named):
            return Labelled(numbers, named, notes)
    raise InputError(
        f"The rows are named {some(list(map(repr, side)))}, but the columns "
        f"{some(list(map(repr, top)))}. Give both the same names."
    )


def has_totals(matrix: Labelled) -> bool:
    """Whether a row and a column with a name such as "All" are margins, and not a state."""
    is_named = np.array([bool(TOTAL.fullmatch(str(name))) for name in matrix.labels or ()])
    if not is_named.any() or _is_stochastic(matrix.numbers):
        return False
    inner = matrix.numbers[np.ix_(~is_named, ~is_named)]
    margins = (side[is_named][-1, ~is_named] for side in (matrix.numbers, matrix.numbers.T))
    return _is_stochastic(inner) or any(
        np.allclose(inner.sum(axis), margin, _ROUNDING) for axis, margin in enumerate(margins)
    )


def _is_stochastic(numbers: Floats) -> bool:
    return any(
        np.allclose(numbers.sum(axis), full, _ROUNDING) for axis in (0, 1) for full in (1, 100)
    )


def _loosely(label: object) -> str:
    """As far as the spelling of one state may differ between a row and a column."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    text = re.sub(r"^(?:to|from)[ _:]+|^[xv](?=\d+$)|[\s_]", "", text)
    try:
        return repr(float(text))
    except ValueError:
        return text
