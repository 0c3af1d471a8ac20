"""What the text of one cell looks like: a number, a date, a unit, a gap or a word."""

import re
from typing import Any, TypeAlias

from numpy.typing import NDArray

Cells: TypeAlias = NDArray[Any]
"""An array of NumPy's variable-width strings."""

# "-" and "none" are gaps among numbers, but can be the names of groups.
MISSING_LABELS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "#n/a", "#na", "#nv", "\\n"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
MISSING = MISSING_LABELS | {
    "-",
    "--",
    "---",
    "–",
    "—",
    "−",
    ".",
    "..",
    "?",
    "none",
    "missing",
    "-nan",
}

CURRENCY = "$€£¥₹"
_GROUP_GAP = "'’ \u00a0\u2009\u202f"
_SIGN = "[-+−–‐‑]?"


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GROUP_GAP}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(
        rf"(?P<sign>{_SIGN})(?P<currency>[{CURRENCY}]?)\s?(?P<inner_sign>(?<=[{CURRENCY}])-)?"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}|{lakhs}|\d*)(?:[{decimal}](?!(?<=,)\s)(?P<fraction>\d*))?"
        rf"(?:(?:[eEdD]|\s?[×x*]\s?10\^)(?P<exponent>{_SIGN}\d+))?"
        rf"(?:\s?(?P<unit>[%‰{CURRENCY}]|(?<=\s)[^\W\d][\w/]{{0,5}}|°[CF]?))?(?:\s+#.*)?"
    )


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
"""How a number is written, for each decimal mark."""
STARTS_AS_NUMBER = re.compile(r"[-+−<>≤≥~]?\s?[.,]?\d")
INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ZONE = r"(?:\s?(?:Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?))?"
_TIME = rf"(?:,?[T\s]+\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?{_ZONE})?"
YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
DATE = re.compile(
    rf"(?:{YEAR_LAST.pattern}|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-\d\d"
    rf"|(?:\d\d?[-\s]{_MONTH}[-\s](?:\d\d)?|{_MONTH}\s(?:\d\d?,?\s)?\d\d)\d\d){_TIME}",
    re.IGNORECASE,
)
COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0\d|1[012])[0-3]\d")
CLOCK = re.compile(r"(\d{1,9}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?(?:\s?([AP])M)?", re.IGNORECASE)

_UNIT = (
    r"(?:[pnuµμmcdhkMG]?(?:m|s|g|A|V|K|N|J|W|C|F|T|L|l|Ω|[oO]hms?|Hz|Pa|eV|mol|bar|rad|pc)"
    rf"|[%{CURRENCY}]|°[CF]?|[dD]eg ?[CF]?|sec|[sS]econds?|min|h|days?|yr|dB|ppm|rpm|counts?"
    r"|[vV]olts?|a\.u\.|arb\.?(?: units?)?)"
    r"(?:\^?-?\d|[²³])?"
)
UNIT = re.compile(rf"\(.*\)|\[.*\]|(?:1/)?{_UNIT}(?:[/*· ]{_UNIT})*")


PLUS_MINUS = re.compile(r"±|\+/-")
LONGEST_VALUE = 1000
# The first is one spelling of NUMBER, and much quicker.
_VALUES = (re.compile(r"-?\d+(?:\.\d*)?"), *NUMBER.values(), DATE, CLOCK, INFINITY)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """Whether a cell holds a date, a time or a number, in any spelling and with any error."""
    if len(cell) > LONGEST_VALUE:
        return False
    for pattern in _VALUES:
        if pattern.fullmatch(cell):
            return True
    parts = PLUS_MINUS.split(cell)
    return len(parts) == 2 and all(is_value(part.strip()) for part in parts)


def quoted(cell: str) -> str:
    """A cell as a message shows it."""
    return repr(cell if len(cell) <= 60 else f"{cell[:57]}...")


def option(name: str, value: object) -> str:
    """An option of `read_table`, as written in Python and on the command line."""
    return f"{name}={value!r} (--{name} {value!r})"
