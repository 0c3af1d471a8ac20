"""What every tool returns: estimates, their covariance, and reasons not to trust them."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.files import FilePath, write_text
from ulam.engine.linalg import norms, product
from ulam.errors import InputError, UnreliableResultWarning, did_you_mean, listed
from ulam.results.estimate import Estimate
from ulam.results.fingerprint import Fingerprint
from ulam.results.level import percent
from ulam.results.page import Page
from ulam.results.text import as_text
from ulam.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = "ulam-result"
FORMAT_VERSION = 1
INTERVALS_TITLE = "Intervals"

Figures: TypeAlias = dict[str, Callable[[], "Figure"]]
"""By title, the function that draws each figure."""


@stored("problem")
@dataclass(frozen=True)
class Problem:
    """A reason not to trust a result. Programs match the `code`; people read the `message`."""

    code: str
    cause: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"


@stored("result")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """Estimates of one or more quantities. Index it by name or position.

    Attributes
    ----------
    factor
        A square root F of the covariance, F·Fᵀ. Carry errors forward with it: the covariance
        itself loses their digits when quantities are strongly correlated.
    n
        The number of rows, or of samples, behind the estimates.
    heading, method
        What was estimated, and how, in words.
    seed
        Passing it as ``rng=`` repeats the run. None if nothing was random.
    problems
        Reasons not to trust the result. Empty on a sound run.
    notes
        Things worth knowing that don't make it wrong.
    fingerprint
        Gives `data_hash`. A tool that reads data passes ``Fingerprint(*arrays)``.
    """

    estimates: Sequence[Estimate]
    factor: Floats
    level: float
    n: int
    heading: Sequence[str]
    method: str
    seed: int | None = None
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fingerprint: Fingerprint | None = None

    def __getitem__(self, key: str | int) -> Estimate:
        if not isinstance(key, str):
            return self.estimates[key]
        if key not in self.names:
            hint = did_you_mean(key, self.names)
            raise KeyError(f"There is no {key!r} among {listed(self.names)}.{hint}")
        return self.estimates[self.names.index(key)]

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    @property
    def names(self) -> list[str]:
        """The quantities, in the order that every array here follows."""
        return [estimate.name for estimate in self.estimates]

    @property
    def values(self) -> Floats:
        """Each estimate's value."""
        return np.array([estimate.value for estimate in self.estimates])

    @property
    def errors(self) -> Floats:
        """Each estimate's standard deviation."""
        return np.array([estimate.error for estimate in self.estimates])

    @property
    def covariance(self) -> Floats:
        """For display. To carry errors forward, use `factor`."""
        return product(self.factor, self.factor.T)

    @property
    def correlation(self) -> Floats:
        """The correlation matrix. An exact quantity is correlated with nothing else."""
        lengths = norms(self.factor)[:, None]
        directions = self.factor / np.where(lengths > 0, lengths, 1.0)
        correlation = np.clip(product(directions, directions.T), -1, 1)
        np.fill_diagonal(correlation, 1.0)
        return correlation

    @property
    def data_hash(self) -> str | None:
        """The SHA-256 of the numbers used, however they were given. None if there are no data."""
        return self.fingerprint.sha256 if self.fingerprint else None

    @property
    def value(self) -> float:
        """That of its only estimate."""
        return self._only("value").value

    @property
    def error(self) -> float:
        """That of its only estimate."""
        return self._only("error").error

    def interval(self, level: float | None = None) -> tuple[float, float]:
        """That of its only estimate, at any level."""
        return self._only("interval()").interval(level)

    def _only(self, attribute: str) -> Estimate:
        if len(self) != 1:
            raise InputError(
                f"This result holds {listed(self.names)}. "
                f"Choose one, as in result[{self.names[0]!r}].{attribute}."
            )
        return self.estimates[0]

    def _chosen(self, names: Sequence[str] | str | None) -> Sequence[Estimate]:
        wanted = [names] if isinstance(names, str) else names or []
        return [self[name] for name in wanted] or self.estimates

    def to_dict(self) -> dict[str, Any]:
        """Plain data, ready for strict JSON: a number that is not finite becomes None."""
        return {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "ulam": __version__,
            "seed": self.seed,
            "level": self.level,
            "n": self.n,
            "method": self.method,
            "estimates": {estimate.name: estimate.to_dict() for estimate in self.estimates},
            "problems": [{"code": p.code, "message": p.message} for p in self.problems],
            "notes": list(self.notes),
        }

    def save(self, path: FilePath) -> None:
        """Write the whole result to a file, such as ``run.ulam``, that `ulam.load` opens."""
        from ulam.engine import archive

        archive.write(path, **self._sections())

    def _sections(self) -> dict[str, Any]:
        """Of its file. The summary serves readers without Ulam."""
        return {"summary": self.to_dict(), "result": self}

    def to_latex(self, *, caption: str | None = None, label: str | None = None) -> str:
        """A table for a paper, with any problems under it. `caption` and `label` are LaTeX."""
        from ulam.results.latex import as_latex

        return as_latex(self._page(), caption, label)

    def to_html(self) -> str:
        """One page that needs no other file: the table, every figure, and how to repeat it."""
        from ulam.results.html import as_report

        return as_report(self, self.figures(), {})

    def report(self, path: FilePath) -> None:
        """Write `to_html` to a file."""
        write_text(path, self.to_html())

    def figures(self) -> Figures:
        """By title, a function that draws each of its figures. A report shows them all."""
        from ulam.results.forest import draw_intervals

        return {INTERVALS_TITLE: lambda: draw_intervals({"": self}, self.names)}

    def plot(self) -> "Figure":
        """The first of its `figures`."""
        return next(iter(self.figures().values()))()

    def warned(self) -> Self:
        """Itself, after one warning if it has problems. Public functions return this."""
        if self.problems:
            message = " ".join(problem.message for problem in self.problems)
            warnings.warn(message, UnreliableResultWarning, stacklevel=_users_stack_level())
        return self

    def __repr__(self) -> str:
        return as_text(self._page())

    def _repr_html_(self) -> str:
        from ulam.results.html import as_view

        return as_view(self._page())

    def _page(self) -> Page:
        heading = [*self.heading, self.method]
        return Page(heading, [self._table()], self._paragraphs(), self.problems, self.notes)

    def _table(self) -> list[list[str]]:
        return [["", *self._titles()], *([e.name, *self._cells(e)] for e in self.estimates)]

    def _titles(self) -> list[str]:
        return ["value", f"{percent(self.level)} interval"]

    def _cells(self, estimate: Estimate) -> list[str]:
        digits = estimate.digits()
        low, high = estimate.interval()
        interval = f"{digits.number(low)} to {digits.number(high)}" if low != high else ""
        return [digits.measurement(), interval, estimate.remark or self._aside(estimate)]

    def _aside(self, estimate: Estimate) -> str:
        """What a tool shows beside each interval."""
        return ""

    def _paragraphs(self) -> list[str]:
        """What a tool says under the table, before the problems and notes."""
        return []


def _users_stack_level() -> int:
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame and str(frame.f_globals.get("__name__")).startswith("ulam."):
        level, frame = level + 1, frame.f_back
    return level
