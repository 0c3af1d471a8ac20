"""A matrix from a file, as people type it or as spreadsheets, R and NumPy save it."""

import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov.labelled import TOTAL, Labelled, has_totals, matched
from ulam.markov.states import some
from ulam.tables.body import Format
from ulam.tables.cells import NUMBER, is_missing, quoted
from ulam.tables.columns import Places
from ulam.tables.files import read_records
from ulam.tables.numbers import Marks, evident_mark, number_column
from ulam.tables.records import COMMENT, Record, is_blank

_CELLS_EXAMINED = 12
_FRACTION = re.compile(r"\d+ ?[/⁄] ?\d+|[¼-¾⅐-⅞]")
_BLANKS = ["", "-", "–", "—", "."]
_OBSERVED = "For a column of observed states, use MarkovChain.estimate (--sequence COLUMN)."
_REMARK = "#"
_ENDS = [("from", "to"), ("source", "target")]
_MOST_DENSE_STATES = 500


@dataclass(frozen=True)
class _Cell(Places):
    """The place of each entry of a flattened matrix."""

    columns: Sequence[int] = ()

    def __call__(self, row: int) -> str:
        line, column = divmod(row, len(self.columns))
        return f"{super().__call__(line)}, cell {self.columns[column] + 1}"


def read_matrix(path: str | PathLike[str], form: Format, sheet: str | None = None) -> Labelled:
    """Names may stand above the numbers, to their left, both or neither."""
    records, form, sheet_notes = read_records(path, form, sheet)
    above, body, notes = _find_body(records, form)
    notes = [*sheet_notes, *notes]
    if _lists_moves(above):
        return _from_moves(above, body, form, notes)
    inner = [(line, cells) for line, cells in body if not _is_total(cells)] or body
    if len(inner) < len(body) or any(map(TOTAL.fullmatch, above)):
        with contextlib.suppress(InputError):  # A state may be named "all" or "total".
            whole = _matrix(above, body, form, notes.copy(), drop_totals=False)
            if any(map(TOTAL.fullmatch, whole.labels or ())) and not has_totals(whole):
                return whole
    return _matrix(above, inner, form, notes, drop_totals=True)


def _lists_moves(names: list[str]) -> bool:
    return tuple(name.casefold() for name in names[:2]) in _ENDS


def _from_moves(above: list[str], body: list[Record], form: Format, notes: list[str]) -> Labelled:
    """A row for each move, with its chance or count. Repeated moves add up."""
    for line, cells in [(0, above), *body]:
        if len(_trimmed(cells)) != 3 or not all(cells[:2]):
            raise InputError(
                f"A list of moves has three cells to a row: from, to, and a chance or a count. "
                f"Correct {f'{form.noun} {line}' if line else 'its header'}."
            )
    ends = [name for _, cells in body for name in cells[:2]]
    states = {name: at for at, name in enumerate(dict.fromkeys(ends[::2] + ends[1::2]))}
    place = _Cell(form.noun, np.array([line for line, _ in body]), [2])
    weights = _numbers([cells[2:3] for _, cells in body], place, form, notes).ravel()
    starts, stops = np.reshape([states[name] for name in ends], (-1, 2)).T
    matrix = sparse.csr_array((weights, (starts, stops)), shape=(len(states), len(states)))
    is_small = len(states) <= _MOST_DENSE_STATES
    return Labelled(matrix.toarray() if is_small else matrix, list(states), notes)


def _is_total(cells: list[str]) -> bool:
    return bool(TOTAL.fullmatch(next(filter(None, cells))))


def _matrix(
    above: list[str], body: list[Record], form: Format, notes: list[str], *, drop_totals: bool
) -> Labelled:
    indent = min(next(at for at, cell in enumerate(cells) if cell) for _, cells in body)
    above = above if any(above[:indent]) else above[indent:]
    rows, lines = [cells[indent:] for _, cells in body], [line for line, _ in body]
    is_named = rows[0][0] in above[1:] and _is_word(rows[0][0])
    if form.header is None and not is_named and _starts_with_names(list(map(_trimmed, rows))):
        above, rows, lines = _trimmed(rows[0]), rows[1:], lines[1:]
    width = max(len(_trimmed(row)) for row in rows)
    if drop_totals and above and TOTAL.fullmatch(above[-1]):
        above, width = above[:-1], width - 1

    size = len(rows)
    side, columns = _side_and_columns(rows, width, len(above))
    if len(above) == size + (side is not None):  # The last column may be blank.
        columns += range(width, len(above))
    cells = [[row[at] for at in columns[: len(row)] if at < len(row)] for row in rows]
    if any(len(row) != size for row in cells):
        raise _not_square(cells, lines, form.noun)
    place = _Cell(form.noun, np.array(lines), [indent + at for at in columns])
    numbers = _numbers(cells, place, form, notes)
    names = None if side is None else [row[side] for row in rows]
    top = _top(above, columns, has_side=side is not None)
    return matched(numbers, top, names, notes)


def _side_and_columns(
    rows: list[list[str]], width: int, named: int
) -> tuple[int | None, list[int]]:
    """Where the rows' names are, and their numbers. Further columns of text are remarks."""

    def is_text(at: int) -> bool:
        return all(at < len(row) and _is_word(row[at]) for row in rows)

    texts, firsts = list(filter(is_text, range(width))), [row[0] for row in rows]
    has_spare = width - len(texts) == len(rows) + 1
    if has_spare and (named == width or _is_numbering(firsts) or any(map(_is_word, firsts))):
        texts.insert(0, 0)
    return next(iter(texts), None), sorted(set(range(width)).difference(texts))


def _top(above: list[str], columns: list[int], *, has_side: bool) -> list[str] | None:
    """The columns' names, unless the row above is just a title or a remark."""
    if has_side and above[:1] == [_REMARK]:
        return None
    if len(above) <= len(columns) + (not has_side):
        names = [name for name in above[-len(columns) :] if name != _REMARK]
    else:
        names = [above[at] for at in columns if at < len(above) and above[0] != _REMARK]
    return names if len(names) == len(columns) and all(names) else None


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: next((at + 1 for at in reversed(range(len(cells))) if cells[at]), 0)]


def _find_body(
    records: Iterable[Record], form: Format
) -> tuple[list[str], list[Record], list[str]]:
    """The largest run of rows of numbers, the row of words above it, and notes."""
    runs: list[tuple[list[str], list[Record]]] = [([], [])]
    for line, raw in records:
        cells = [cell.strip() for cell in raw]
        if line < (form.header or 0) or is_blank(cells):
            continue
        words, rows = runs[-1]
        if COMMENT.match(cells[0]):
            if not rows and words[:1] in ([], [_REMARK]):  # as numpy.savetxt writes a header
                names = [COMMENT.sub("", cells[0], count=1), *cells[1:]]
                runs.append(([_REMARK, *filter(None, names)], []))
        elif _lists_moves(words) and _trimmed(cells)[1:] and _trimmed(cells) != words:
            rows.append((line, cells))
        elif line == form.header or not _holds_numbers(cells):
            if _trimmed(cells) != words:
                runs.append((_trimmed(cells), []))
        elif rows or not _is_total(cells) or next(filter(None, cells)) in words:
            rows.append((line, cells))
    sizes = [sum(len(cells) for _, cells in rows) for _, rows in runs]
    above, body = runs.pop(int(np.argmax(sizes)))
    if not body:
        raise InputError(f"There is no matrix: no row holds numbers. {_OBSERVED}")
    if len(body) > 1 and all(len(cells) == 1 for _, cells in body):
        raise InputError(f"There is no matrix, but a single column. {_OBSERVED}")
    skipped = [line for _, rows in runs for line, _ in rows]
    notes = [f"Skipped numbers outside the matrix, at {form.noun} {some(skipped)}."]
    return [] if form.header == 0 else above, body, notes if skipped else []


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (*NUMBER.values(), _FRACTION))


def _is_word(cell: str) -> bool:
    return cell not in _BLANKS and not _is_number(cell)


def _holds_numbers(cells: list[str]) -> bool:
    filled = list(itertools.islice((c for c in cells if not is_missing(c)), _CELLS_EXAMINED))
    numeric = list(map(_is_number, filled))
    if len(filled) == 2 and re.fullmatch(r"0?[.,]\d+", filled[0]):  # The other is mistyped.
        return True
    return any(numeric) and 2 * sum(numeric[1:]) >= len(numeric) - 1


def _is_numbering(cells: list[str]) -> bool:
    return any(cells == [str(at + first) for at in range(len(cells))] for first in (0, 1))


def _starts_with_names(rows: list[list[str]]) -> bool:
    """Whether the first row names the states, although by numbers."""
    top, side = rows[0], [row[0] for row in rows[1:]]
    if not side or len(set(top[-len(side) :])) < len(side):
        return False
    names = top[-len(side) :]
    is_whole = not any(re.search(r"^0?[.,]|/|%", cell) for cell in names)
    # Without this, a row of counts whose first is mistyped would pass for a corner and names.
    is_whole &= not (_is_word(top[0]) and re.match(r"[.,]?\d|.[.,\d]", top[0]))
    is_sure = set(names) == set(side) or _is_numbering(names)
    if len(top) == len(side):  # There is no corner.
        return is_sure or (is_whole and len(top) > 2)
    is_corner = len(top) == len(side) + 1 and not _is_number(top[0])
    is_corner &= top[0] in _BLANKS or not is_missing(top[0])
    return is_corner and (is_sure or (is_whole and not all(map(_is_word, side))))


def _not_square(rows: list[list[str]], lines: list[int], noun: str) -> InputError:
    lengths = [len(_trimmed(row)) if len(row) > len(rows) else len(row) for row in rows]
    odd = int(np.argmax(np.array(lengths) != len(rows)))
    remedy = "Give it a row and a column for each state."
    if max(lengths) < min(len(rows) // 2, 6):
        remedy += f" {_OBSERVED}"
    extent = f"{len(rows)} rows ({noun}s {lines[0]} to {lines[-1]})" if lines[1:] else "one row"
    return InputError(
        f"The matrix must be square, but it has {extent}, "
        f"and {noun} {lines[odd]} has {lengths[odd]} "
        f"{'entry' if lengths[odd] == 1 else 'entries'}. {remedy}"
    )


def _numbers(rows: list[list[str]], place: _Cell, form: Format, notes: list[str]) -> Floats:
    cells = np.array(rows, np.dtypes.StringDType()).ravel()
    if (blank := np.isin(cells, _BLANKS)).any():
        cells[blank] = "0"
        notes.append(f"Blank cells are read as 0, the first at {place(int(blank.argmax()))}.")
    bottoms = np.where(np.strings.endswith(cells, "%"), 100.0, 1.0)
    cells = np.strings.strip(np.strings.rstrip(cells, "%"))
    is_plain = (np.strings.find(cells, ".") >= 0) | np.strings.isdecimal(cells)
    for at in np.flatnonzero(~is_plain).tolist():
        if _FRACTION.fullmatch(cells[at]):
            top, bottom = re.findall(r"\d+", unicodedata.normalize("NFKC", cells[at]))
            cells[at], bottoms[at] = top, float(bottom)
    marks = Marks(form.decimal, evident_mark(cells[:1000]), form.separator)
    try:
        column = number_column("matrix", cells, place, marks)
    except InputError:
        _refuse(rows, place, [not _is_number(cell) for cell in cells])
        raise
    _refuse(rows, place, column.missing | (bottoms == 0))
    notes += column.notes
    return (column.values / bottoms).reshape(len(rows), -1)


def _refuse(rows: list[list[str]], place: _Cell, is_bad: ArrayLike) -> None:
    for at in np.flatnonzero(is_bad)[:1].tolist():
        row, column = divmod(at, len(rows[0]))
        raise InputError(
            f"The matrix holds {quoted(rows[row][column])} at {place(at)}. "
            "Write a number, with 0 for a move that cannot happen."
        ) from None
