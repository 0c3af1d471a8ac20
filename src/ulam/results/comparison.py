"""Several methods' answers to one question, side by side."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ulam.engine.codec import stored
from ulam.errors import listed
from ulam.results.result import Result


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
        overcome = [
            f"For {name}: {problem.cause}"
            for name, result in methods.items()
            for problem in result.problems
            if problem.code not in codes
        ]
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
            methods=methods,
            recommended=recommended,
            reason=reason,
        )

    def to_dict(self) -> dict[str, Any]:
        methods = {name: result.to_dict() for name, result in self.methods.items()}
        choice = {"recommended": self.recommended, "reason": self.reason}
        return super().to_dict() | choice | {"methods": methods}

    def _table(self) -> list[list[str]]:
        rows = [["", "  method", *self._titles()]]
        for name in self.names:
            label = name
            for method, result in self.methods.items():
                mark = "*" if method == self.recommended else " "
                rows.append([label, f"{mark} {method}", *result._cells(result[name])])
                label = ""
        return rows

    def _paragraphs(self) -> list[str]:
        legend = [result.method for result in self.methods.values()]
        advice = f"Recommended: {self.recommended}. {self.reason}"
        return [*legend, "", advice, *super()._paragraphs()]
