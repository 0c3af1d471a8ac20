"""A shortcut for large files: pandas parses the plain rows, and the full reader all the others."""

import io
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ulam.arrays import Integers
from ulam.tables.body import Format
from ulam.tables.cells import Cells
from ulam.tables.columns import LARGEST_EXACT_INTEGER, Column, date_column
from ulam.tables.delimited import LATEX, SPACES, split
from ulam.tables.grid import TextTable
from ulam.tables.iso_dates import ISO_DATE, iso_dates
from ulam.tables.records import is_blank

if TYPE_CHECKING:
    from pandas import DataFrame

SMALLEST_BYTES = 2_000_000  # below this, importing pandas costs more than it saves
STRETCH_BYTES = 2_000_000
HEAD_LINES, TAIL_LINES = 1000, 100
THREADS = 4
DEEPEST_INDENT = 40


def text_table(text: bytes, separator: str, form: Format) -> TextTable:
    """The table in UTF-8 text, by the shortcut wherever that gives the same result."""
    if len(text) >= SMALLEST_BYTES // (10 if "pandas" in sys.modules else 1):
        with suppress(ValueError):  # the full reader either copes or explains
            return BulkTable(text, separator, form)
    return TextTable(split(text, separator), form)


class _Stretch:
    """Whole lines from the middle of a file, with those that are empty or comments set aside."""

    def __init__(self, text: memoryview) -> None:
        self._text = text
        codes = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(codes == ord("\n")) + 1
        starts = np.concatenate([[0], ends[:-1]])
        firsts = starts.copy()
        for _ in range(DEEPEST_INDENT):
            if not (is_space := codes[firsts] == ord(" ")).any():
                break
            firsts += is_space
        self.is_odd = np.isin(codes[firsts], list(b"#%/! \r\n"))
        self._odd = np.column_stack([starts[self.is_odd], ends[self.is_odd]])

    def odd_text(self) -> bytes:
        return b"".join(self._text[start:end] for start, end in self._odd.tolist())

    def plain_text(self) -> bytes:
        cuts = [0, *self._odd.ravel().tolist(), len(self._text)]
        return b"".join(self._text[a:b] for a, b in zip(cuts[::2], cuts[1::2], strict=True))


class BulkTable(TextTable):
    """Raises ValueError unless each plain line of the middle is one row of data."""

    def __init__(self, text: bytes, separator: str, form: Format) -> None:
        start, end = 0, len(text)
        for _ in range(HEAD_LINES):
            start = text.index(b"\n", start) + 1
        for _ in range(TAIL_LINES):
            end = text.rindex(b"\n", start, end)
        marks = [*range(start - 1, end, STRETCH_BYTES), end]
        cuts = sorted({text.index(b"\n", mark) + 1 for mark in marks})
        with ThreadPoolExecutor(THREADS) as pool:
            stretches = list(pool.map(_Stretch, (memoryview(text)[a:b] for a, b in pairwise(cuts))))
        self._stretches = [stretch for stretch in stretches if not stretch.is_odd.all()]
        self._separator = separator

        others = b"".join([text[:start], *(s.odd_text() for s in stretches), text[end + 1 :]])
        tail = TAIL_LINES - text.endswith(b"\n")
        is_odd = np.concatenate(
            [np.ones(HEAD_LINES, bool), *(s.is_odd for s in stretches), np.ones(tail, bool)]
        )
        odd_lines, self._plain_lines = np.flatnonzero(is_odd) + 1, np.flatnonzero(~is_odd) + 1
        if len(others.splitlines()) != len(odd_lines) or not self._stretches:
            raise ValueError("the lines are irregular")
        super().__init__(((int(odd_lines[n - 1]), c) for n, c in split(others, separator)), form)

    def _all_lines(self, lines: Integers) -> Integers:
        self._splices = np.searchsorted(self._plain_lines, lines)
        if self._splices[0] > 0 or self._splices[-1] < len(self._plain_lines):
            raise ValueError("the data do not run from the head to the tail")
        # As bytes, dates make no Python objects. One byte more shows any that is longer.
        self._date_types = {
            at: f"S{len(cell) + 1}"
            for at, cell in enumerate(self._layout.body[0].cells)
            if ISO_DATE.fullmatch(cell) and self._separator != SPACES
        }
        self._frames = self._parse(dtype=self._date_types)
        if not all(map(self._is_regular, self._stretches, self._frames)):
            raise ValueError("the rows are irregular")
        return self._spliced([self._plain_lines], lines)

    def _is_regular(self, stretch: _Stretch, frame: "DataFrame") -> bool:
        layout = self._layout
        if len(frame) != (~stretch.is_odd).sum() or frame.shape[1] < layout.width:
            return False
        if any(frame[at].notna().any() for at in frame.columns[layout.width :]):
            return False
        if self._separator == SPACES and frame[layout.width - 1].isna().any():
            return False
        if layout.indent not in layout.numeric:
            labels = ["" if cell != cell else str(cell) for cell in frame[layout.indent].unique()]
            if not layout.numeric:
                return not any(is_blank([label]) for label in labels)
            if "total" in " ".join(labels).lower():
                return False
        # A ruled line or a further header would have no number.
        numbers = [column.to_numpy() for _, column in frame.items() if column.dtype.kind in "iuf"]
        return not np.logical_and.reduce(list(map(np.isnan, numbers))).any()

    def _parse(self, **options: Any) -> list["DataFrame"]:
        import pandas as pd

        separator, decimal = self._separator, self._marks.chosen or self._marks.seen
        if len(separator) > 1 or separator == LATEX or (decimal is None and separator == ";"):
            raise ValueError("pandas would have to guess")
        # Before 3.1, the default converter is not correctly rounded; since then, the option warns.
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            options["float_precision"] = "round_trip"

        def parse(stretch: _Stretch) -> Any:
            return pd.read_csv(
                io.BytesIO(stretch.plain_text()),
                sep=r"\s+" if separator == SPACES else separator,
                decimal=decimal or ".",
                header=None,
                low_memory=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=["", "NA", "NaN", "nan"],
                **options,
            )

        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(parse, self._stretches))

    def _spliced(self, plain: list[NDArray[Any]], others: NDArray[Any]) -> NDArray[Any]:
        """A whole column, from each stretch's entries and those of the full reader."""
        head, tail = self._splices.searchsorted([1, len(self._plain_lines)])
        whole = np.concatenate([others[:head], *plain, others[tail:]])
        middle = slice(head, tail)
        return (
            np.insert(whole, self._splices[middle] + head, others[middle]) if head < tail else whole
        )

    def _texts(self, at: int) -> Cells:
        frames = self._frames
        if any(frame[at].dtype != "str" for frame in frames):
            frames = self._parse(usecols=[at], dtype=str)
        plain = [frame[at].to_numpy(object, na_value="") for frame in frames]
        return self._spliced(plain, super()._texts(at).astype(object))

    def _coded(self, at: int) -> tuple[Integers, Iterable[str]]:
        import pandas as pd

        return pd.factorize(self._texts(at))

    def _converted(self, position: int) -> Column:
        at, part = self._sources[position]
        name, plain = self.names[position], [frame[at].to_numpy() for frame in self._frames]
        # Where the shortcut is in doubt, the text of the whole column settles it.
        with suppress(ValueError):
            if at in self._date_types:
                parts = [*plain, np.array(super()._texts(at).tolist(), self._date_types[at])]
                *dates, others = (iso_dates(np.asarray(p, self._date_types[at])) for p in parts)
                return date_column(
                    name, self._spliced(dates, others), self._place, self._form.dates
                )
            if part is None and all(entries.dtype.kind in "if" for entries in plain):
                column = self._column(position, super()._texts(at))
                values = self._spliced(plain, column.values)
                is_large = (
                    max(np.fmax.reduce(values), -np.fmin.reduce(values)) >= LARGEST_EXACT_INTEGER
                )
                if not (column.notes or is_large):
                    return Column(name, values, np.isnan(values), self._place)
        return super()._converted(position)
