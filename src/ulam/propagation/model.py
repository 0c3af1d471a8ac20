"""The user's formulas or function, joined to the inputs by name."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import Formula, normalise
from ulam.functions.function import Function
from ulam.functions.points import function_of_point
from ulam.functions.tiles import TileFunction
from ulam.propagation.calls import Loop, Unpacked

MAX_OUTPUTS = 256

_LONGEST_LABEL, _LONGEST_HEADING = 24, 270
_WORTH_PREPARING = 20_000
_ROLE = "the function"
_NAMED = re.compile(r"\s*([^\W\d]\w*)\s*=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Model:
    function: Function
    outputs: list[str]
    formulas: list[str] | None = None
    loop: Loop | None = None

    def tiles(self, function: Function, draws: int, probes: Callable[[], Floats]) -> TileFunction:
        """For this many draws. `function` is its own, with or without the graph."""
        is_long = draws >= _WORTH_PREPARING
        if function.program is None and self.loop is not None:
            loop = self.loop.fastest(probes()) if is_long else self.loop
            return TileFunction(loop, 1, function.rows, False)
        return TileFunction.of(function, repays_compiling=is_long)

    @property
    def labels(self) -> list[str]:
        """What a printed result calls each output: a long formula is y, or y1, y2 and so on."""
        letter = _spare_name(self.function.names)
        return [
            name if len(name) <= _LONGEST_LABEL else f"{letter}{k + 1 if self.outputs[1:] else ''}"
            for k, name in enumerate(self.outputs)
        ]

    @property
    def heading(self) -> list[str]:
        return [
            f"{label} = {text[:_LONGEST_HEADING]}{'…' * (len(text) > _LONGEST_HEADING)}"
            for label, text in zip(self.labels, self.formulas or self.outputs, strict=True)
            if label != text
        ]


class Formulas:
    """A formula, a list of them or a dict of them. Each may start with `name =`."""

    def __init__(self, given: Any, inputs: Sequence[str]) -> None:
        texts = [given] if isinstance(given, str) else given
        texts = list(texts.values()) if isinstance(texts, Mapping) else texts
        if not (
            isinstance(texts, list | tuple) and texts and all(isinstance(t, str) for t in texts)
        ):
            raise InputError(f"Give a formula, a list or a dict of them, or a function: {given!r}.")
        self.named = list(given.items() if isinstance(given, Mapping) else map(split_name, texts))
        self.used: list[str] = []
        known = set(inputs)
        for _, text in self.named:
            formula = Formula(text)
            for name in formula.unknowns(known)[:1]:
                if any(name == output != other for output, other in self.named if other != text):
                    raise InputError(
                        f"{formula.text!r} uses the output {name}, but a formula can use only "
                        f"inputs. Write out {name}'s formula in its place."
                    )
                raise _undefined(repr(formula.text), name, inputs)
            self.used += [name for name in formula.names if name in known]

    def model(self, names: Sequence[str], probe: Floats, *, compile: bool, **_: Any) -> Model:
        outputs = _checked([str(name) for name, _ in self.named])
        texts = [text for _, text in self.named]
        function, call = function_of_point(texts, names, probe, _ROLE)
        return Model(function.traced(call) if compile else function, outputs, texts)


def split_name(text: str) -> tuple[str, str]:
    """The two sides of `name = text`. Text with no name is its own."""
    named = _NAMED.fullmatch(text)
    return (named[1], named[2].strip()) if named else (text.strip(), text.strip())


class PythonFunction:
    """Its parameters name the inputs. One that names none, such as a ufunc, takes them in order."""

    def __init__(self, given: Callable[..., Any], inputs: Sequence[str]) -> None:
        self.given = given
        # Numba keeps the Python function that it compiled.
        self.source = getattr(given, "py_func", given)
        self.name = getattr(given, "__name__", "").replace("<lambda>", "") or _spare_name(inputs)
        try:
            parameters = list(inspect.signature(self.source).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        kinds = {parameter.kind for parameter in parameters}
        by_name = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        in_order = {inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL}
        self.by_keyword = bool(parameters) and not kinds & in_order
        self.used, self.takes_order = list(inputs), not self.by_keyword
        if getattr(given, "nin", len(inputs)) != len(inputs):
            count = given.nin  # type: ignore[attr-defined]
            raise InputError(f"{self.name} takes {count} input(s), but there are {len(inputs)}.")
        if not self.by_keyword:
            return
        for parameter in by_name:
            if parameter.default is parameter.empty and parameter.name not in inputs:
                raise _undefined("The function", parameter.name, inputs)
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            self.used = [parameter.name for parameter in by_name if parameter.name in inputs]
            leading = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
            self.takes_order = self.used == leading[: len(self.used)]

    def model(
        self, names: Sequence[str], probe: Floats, *, compile: bool, vectorized: bool
    ) -> Model:
        """One call at `probe` shows what it returns."""
        places = {name: k for k, name in enumerate(names)}
        call = Unpacked(
            self.given, {name: places[name] for name in self.used}, not self.takes_order
        )
        with np.errstate(all="ignore"):
            function, _ = function_of_point(call, names, probe, _ROLE, vectorized=vectorized)
        outputs = call.keys or [f"{self.name}[{k}]" for k in range(function.rows)]
        if len(outputs) != function.rows:
            raise InputError("Each value in the dict that the function returns must be one number.")
        outputs = _checked([*map(str, outputs)] if call.keys or outputs[1:] else [self.name])
        loop = None if vectorized else Loop(call, function, call.gave_number and self.takes_order)
        traceable = dataclasses.replace(call, function=self.source)
        return Model(function.traced(traceable) if compile else function, outputs, loop=loop)


def _spare_name(inputs: Sequence[str]) -> str:
    return next((name for name in "yf" if name not in inputs), "result")


def _undefined(user: str, name: str, inputs: Sequence[str]) -> InputError:
    if f"{name}[0]" in inputs:
        return InputError(
            f"{user} uses {name!r}, but the inputs are {listed(inputs[:20])}. Name them where they "
            "are made, with names=, or here, as in {('a', 'b'): result}."
        )
    return InputError(
        f"{user} uses {normalise(name)!r}, which is never defined. The inputs are "
        f"{listed(inputs[:20])}.{did_you_mean(name, inputs) or f' Add one for {name}.'}"
    )


def _checked(outputs: list[str]) -> list[str]:
    if len(outputs) > MAX_OUTPUTS:
        raise InputError(f"There are {len(outputs):,} outputs; the limit is {MAX_OUTPUTS}.")
    for name in outputs:
        if outputs.count(name) > 1:
            raise InputError(f"Two outputs are called {name!r}. Give each a name of its own.")
    return outputs
