"""Several methods' answers to one question, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ulam.engine.codec import stored
from ulam.errors import listed
from ulam.results.page import advice, method_cell
from ulam.results.result import INTERVALS_TITLE, Figures, Result


@stored("comparison")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Result):
    """Its own estimates and problems are those of the recommended method.

    Attributes
    ----------
    methods
        Each method's own result, by name.
    recommended, reason
        The name of the method to quote, and why.
    """

    methods: Mapping[str, Result]
    recommended: str
    reason: str

    @classmethod
    def of(
        cls,
        methods: Mapping[str, Result],
        recommended: str,
        reason: str,
        *,
        seed: int,
        notes: list[str],
    ) -> Comparison:
        best = methods[recommended]
        codes = {problem.code for problem in best.problems}
        # A problem that the recommended method overcomes is only worth a note.
        sufferers: dict[str, list[str]] = {}
        for name, result in methods.items():
            for problem in result.problems:
                if problem.code not in codes:
                    sufferers.setdefault(problem.cause, []).append(name)
        overcome = [f"For {listed(names)}: {cause}" for cause, names in sufferers.items()]
        shared = [note for result in methods.values() for note in result.notes]
        return cls(
            estimates=best.estimates,
            factor=best.factor,
            level=best.level,
            n=best.n,
            heading=best.heading,
            method=f"Errors by {listed(methods)}. The recommended one is starred.",
            seed=seed,
            problems=best.problems,
            notes=list(dict.fromkeys([*overcome, *notes, *shared])),
            fingerprint=best.fingerprint,
            methods=methods,
            recommended=recommended,
            reason=reason,
        )

    def to_dict(self) -> dict[str, Any]:
        methods = {name: result.to_dict() for name, result in self.methods.items()}
        choice = {"recommended": self.recommended, "reason": self.reason}
        return super().to_dict() | choice | {"methods": methods}

    def figures(self) -> Figures:
        """The methods side by side, and then the figures of one method of each kind."""
        from ulam.results.forest import draw_intervals

        best = self.methods[self.recommended]
        kinds = {type(result): result for result in [*self.methods.values(), best]}
        own = {
            title: draw
            for result in [best, *kinds.values()]
            for title, draw in result.figures().items()
            if title != INTERVALS_TITLE
        }
        side_by_side = partial(draw_intervals, self.methods, self._all_names(), self.recommended)
        return {"The methods side by side": side_by_side, **own}

    def _all_names(self) -> list[str]:
        """A method may give more than the others, as a posterior gives the noise level."""
        return list(dict.fromkeys(n for r in [self, *self.methods.values()] for n in r.names))

    def _table(self) -> list[list[str]]:
        rows = [["", "  method", *self._titles()]]
        by_name = {m: {e.name: e for e in result} for m, result in self.methods.items()}
        for name in self._all_names():
            label = name
            for method, result in self.methods.items():
                if estimate := by_name[method].get(name):
                    mark = method_cell(method, self.recommended)
                    cells = Result._cells(result, estimate)  # A method's own columns have no title.
                    rows.append([label, mark, *cells])
                    label = ""
        return rows

    def _paragraphs(self) -> list[str]:
        legend = [result.method for result in self.methods.values()]
        return [*legend, "", advice(self.recommended, self.reason)]
