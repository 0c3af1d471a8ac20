"""Numbers with the names that stood above them and beside them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov.states import States, some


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


def _loosely(label: object) -> str:
    """As far as the spelling of one state may differ between a row and a column."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    text = re.sub(r"^(?:to|from)[ _:]+|^[xv](?=\d+$)|[\s_]", "", text)
    try:
        return repr(float(text))
    except ValueError:
        return text
