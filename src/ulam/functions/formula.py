"""Formulas: text parsed by Python's `ast` against a whitelist, and never executed.

A formula evaluates by calling NumPy, so the same steps work on arrays and on traced values.
"""

import ast
import bisect
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ulam.errors import InputError, did_you_mean, excerpt
from ulam.functions.vocabulary import CONSTANTS, FUNCTIONS, OPERATORS, compare, truth
from ulam.tables import Column, Table

MAX_LENGTH = 100_000
# Both are within what Python's parser can do, so that they are the same in every version.
MAX_BRACKETS, MAX_DEPTH = 150, 2500

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TOKEN = re.compile(
    rf"""(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)
    |(?P<exponent>⁻?[{_SUPERSCRIPTS}]+)
    |(?P<symbol>\*\*|//|[<>=!]=|[-+*/^%<>(),−×·]|(and|or|not)\b)
    |(?P<name>[^\W\d](?:(?![{_SUPERSCRIPTS}])[\w\u0300-\u036f])*|`[^`]+`)
    |(?P<other>\S)""",
    re.VERBOSE,
)
_POWER_SIGN = re.compile(rf"\s*(\^|\*\*|[⁻{_SUPERSCRIPTS}])")
_SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*"}
_ADVICE = {
    ".": "A formula has no attributes: write exp(x), not np.exp(x).",
    "[": "Use round brackets, and backticks around a column name with other signs in it.",
    "&": "Write 'and'.",
    "|": "Write 'or', or abs(x).",
    "=": "To compare, write ==.",
    "`": "A backtick needs its partner.",
}


class _Token(NamedTuple):
    kind: str
    text: str
    place: int


class _Call(NamedTuple):
    function: Callable[..., Any]
    arity: int


def normalise(name: str) -> str:
    """Names are compared after NFKC, so that the micro sign is the Greek mu."""
    return unicodedata.normalize("NFKC", name)


class Formula:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
            )
        self.text = text.strip()
        self._tokens = list(self._tokenise())
        self._has_power_of_e = False
        self._steps = self._postfix(self._parse())
        self.names = tuple(dict.fromkeys(step for step in self._steps if isinstance(step, str)))
        """Its variables and constants, in order of appearance."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text,)

    @property
    def bare_name(self) -> str | None:
        return self.names[0] if len(self._steps) == len(self.names) == 1 else None

    def unknowns(self, declared: Any) -> list[str]:
        """The names that are neither in `declared` nor constants."""
        if self._has_power_of_e and "e" not in declared:
            raise InputError(
                f"There is no constant e: write exp(x) for e^x in {excerpt(self.text)}."
            )
        return [name for name in self.names if name not in declared and name not in CONSTANTS]

    def evaluate(self, variables: Mapping[str, Any]) -> Any:
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, _Call):
                    stack[-step.arity :] = [self._apply(step, stack[-step.arity :])]
                elif isinstance(step, str):
                    stack.append(variables[step] if step in variables else CONSTANTS[step])
                else:
                    stack.append(step)
        return stack[0]

    def evaluate_beyond(self, variables: Mapping[str, Any], others: Mapping[str, Any]) -> Any:
        """With `others` in place of some columns, except in summaries such as ``mean(x)``."""
        stack: list[tuple[Any, Any]] = []
        with np.errstate(all="ignore"):
            for step in self._steps:
                if isinstance(step, _Call):
                    old, new = map(list, zip(*stack[-step.arity :], strict=True))
                    value = self._apply(step, old)
                    is_column = getattr(value, "ndim", 0)
                    stack[-step.arity :] = [(value, self._apply(step, new) if is_column else value)]
                elif isinstance(step, str):
                    value = variables[step] if step in variables else CONSTANTS[step]
                    stack.append((value, others.get(step, value)))
                else:
                    stack.append((step, step))
        return stack[0][1]

    def _apply(self, call: _Call, operands: list[Any]) -> Any:
        try:
            return call.function(*operands)
        except ValueError as error:  # Such as a quantile beyond 1, or columns of unequal lengths.
            raise InputError(f"Cannot work out {excerpt(self.text)}: {error}") from None

    def _tokenise(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self.text):
            kind, text, place = str(match.lastgroup), match.group(), match.start()
            if kind == "other":
                self._refuse(f"{text!r} is not allowed", place, _ADVICE.get(text, ""))
            elif kind == "exponent":
                if _POWER_SIGN.match(self.text, match.end()):  # Python would read x^(2^3).
                    self._refuse("a power has a second exponent", place, "Write (x²)^3 or x^(2^3).")
                yield _Token("symbol", "**", place)
                yield _Token("number", normalise(text).replace("−", "-"), place)
            elif kind == "name":
                yield _Token(kind, normalise(text.strip("`")), place)
            else:
                yield _Token(kind, _SPELLINGS.get(text, text), place)

    def _parse(self) -> ast.expr:
        """Python sees only operators and placeholders, so `lambda` and `007` are ordinary."""
        if not self._tokens:
            raise InputError("The formula is empty.")
        words, starts, source_length, brackets = [], [], 0, 0
        for number, token in enumerate(self._tokens):
            if number and _ends_operand(self._tokens[number - 1]) and token.kind != "symbol":
                self._refuse("an operator is missing", token.place, "Write * to multiply.")
            brackets += (token[:2] == ("symbol", "(")) - (token[:2] == ("symbol", ")"))
            if brackets > MAX_BRACKETS:
                cause = f"brackets are nested over {MAX_BRACKETS} deep, which is the limit"
                self._refuse(cause, token.place, "Write it as a Python function.")
            words.append(token.text if token.kind == "symbol" else f"_{number}")
            starts.append(source_length)
            source_length += len(words[-1]) + 1
        try:
            return ast.parse(" ".join(words), mode="eval").body
        except SyntaxError as error:
            culprit = bisect.bisect_right(starts, (error.offset or source_length) - 1) - 1
            self._refuse(error.msg.partition(".")[0], self._tokens[culprit].place)
        except (RecursionError, MemoryError):
            self._refuse_depth()

    def _postfix(self, tree: ast.expr) -> list[Any]:
        """Names, numbers and calls in the order they run. A long sum is too deep to recurse on."""
        steps, pending = [], [(tree, 0)]
        while pending:
            node, depth = pending.pop()
            if depth > MAX_DEPTH:
                self._refuse_depth()
            step, operands = self._translate(node)
            steps.append(step)
            pending.extend((operand, depth + 1) for operand in operands)
        return steps[::-1]

    def _translate(self, node: ast.expr) -> tuple[Any, list[ast.expr]]:
        match node:
            case ast.Name():
                token = self._token(node)
                return (token.text if token.kind == "name" else np.float64(token.text)), []
            case ast.BinOp(left, op, right):
                if isinstance(op, ast.Pow) and isinstance(left, ast.Name):
                    self._has_power_of_e |= self._token(left).text == "e"
                return _Call(OPERATORS[type(op)], 2), [left, right]
            case ast.UnaryOp(op, operand):
                return _Call(OPERATORS[type(op)], 1), [operand]
            case ast.BoolOp(op, operands):
                return _Call(truth(OPERATORS[type(op)]), len(operands)), operands
            case ast.Compare(left, ops, others):
                tests = [OPERATORS[type(op)] for op in ops]
                return _Call(compare(tests), len(others) + 1), [left, *others]
            case ast.Call(ast.Name() as name, operands, []) if self._token(name).kind == "name":
                return self._call(self._token(name), len(operands)), operands
            case ast.Call():
                self._refuse(
                    "an operator is missing before a bracket", None, "Write * to multiply."
                )
        self._refuse(
            "it is not one expression",
            None,
            "Write decimals with a point, and each formula by itself.",
        )

    def _call(self, name: _Token, arity: int) -> _Call:
        if name.text not in FUNCTIONS:
            product = f" To multiply, write {name.text[-40:]}*(…)."
            advice = did_you_mean(name.text, FUNCTIONS) or product
            self._refuse(f"there is no function {excerpt(name.text)}", name.place, advice.strip())
        function, fewest, most = FUNCTIONS[name.text]
        if not fewest <= arity <= most:
            wanted = f"at least {fewest}" if most == math.inf else fewest
            self._refuse(f"{name.text} takes {wanted} argument(s), not {arity}", name.place)
        return _Call(function, arity)

    def _token(self, placeholder: ast.Name) -> _Token:
        return self._tokens[int(placeholder.id[1:])]

    def _refuse_depth(self) -> NoReturn:
        cause = f"operations are nested over {MAX_DEPTH:,} deep, which is the limit"
        self._refuse(cause, None, "Put the terms of a long sum in brackets, a thousand in each.")

    def _refuse(self, cause: str, place: int | None, advice: str = "") -> NoReturn:
        where = "" if place is None else f" at its character {place + 1}"
        message = f"Cannot read {excerpt(self.text)}{where}: {cause}. {advice}"
        raise InputError(message.strip()) from None


def default_names(count: int) -> list[str]:
    """Variables without names are x, y and z; or x1, x2 and so on, if there are more."""
    return list("xyz"[:count]) if count <= 3 else [f"x{k + 1}" for k in range(count)]


def columns_of(formula: Formula, table: Table) -> dict[str, Column]:
    """For a formula in which every name but a constant must be a column."""
    names = [name for name in formula.names if name not in CONSTANTS or table.find(name)]
    return {name: table.column(name).one_per_row() for name in names}


def _ends_operand(token: _Token) -> bool:
    return token.kind != "symbol" or token.text == ")"
