"""From whatever stands for a distribution to one of ours. Text is parsed, and never executed."""

import inspect
import numbers
import re
from typing import Any, TypeAlias

from ulam.distributions import bounded, continuous, discrete
from ulam.distributions.base import Distribution
from ulam.distributions.continuous import Normal
from ulam.distributions.custom import FromDensity, FromQuantiles
from ulam.distributions.multivariate import Multivariate, MultivariateNormal
from ulam.errors import InputError, did_you_mean, excerpt, listed
from ulam.functions.arguments import split_arguments
from ulam.functions.formula import MAX_LENGTH, Formula
from ulam.functions.vocabulary import FUNCTIONS

Drawable: TypeAlias = Distribution | Multivariate

_NUMBER = r"[-+−]?(?:\d+(?:\.\d*)?|\.\d+)"
_POWER = r"(?P<power>[eE][-+]?\d+)"
_PLUS_MINUS = re.compile(r"\+/?-|±")
_SHARED_POWER = re.compile(rf"\((?P<body>[^()]*)\){_POWER}")
_CONCISE = re.compile(rf"(?P<value>{_NUMBER})\((?P<error>\d+(\.\d+)?)\){_POWER}?")
_CALL = re.compile(r"(?P<name>[A-Za-z][\w-]*)\s*\((?P<arguments>.*)\)", re.DOTALL)
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)(.*)", re.DOTALL)


def _density(formula: str, low: float = -float("inf"), high: float = float("inf")) -> FromDensity:
    return FromDensity(formula, (low, high))


def _quantiles(formula: str) -> FromQuantiles:
    return FromQuantiles(formula)


def _families() -> dict[str, Any]:
    """Every public class of the families' modules, under its name in snake case."""
    found: dict[str, Any] = {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): family
        for module in (continuous, bounded, discrete)
        for name, family in vars(module).items()
        if isinstance(family, type) and family.__module__ == module.__name__
        if name[0] != "_" and "__init__" in vars(family)
    }
    others = {"multivariate_normal": MultivariateNormal, "density": _density}
    return found | others | {"quantiles": _quantiles}


FAMILIES = _families()
_SYNONYMS = {"gaussian": "normal", "rectangular": "uniform", "t": "studentt"}
_BY_LETTERS = {name.replace("_", ""): family for name, family in FAMILIES.items()}


def as_distribution(given: Any) -> Drawable:
    """One of ours, from itself, text, an exact number, or a SciPy distribution."""
    if isinstance(given, Drawable):
        return given
    if isinstance(given, str):
        return _parse(given.strip())
    if isinstance(given, numbers.Real):
        return Normal(float(given), 0)
    if hasattr(given, "logpdf") or hasattr(given, "logpmf"):
        if isinstance(given, type):
            raise InputError(f"Give {given.__name__} its parameters: {given.__name__}(…).")
        from ulam.distributions.foreign import from_scipy

        if found := from_scipy(given):
            return found
    raise InputError(
        f"A value of type {type(given).__name__} is not a distribution that can be drawn. Give "
        "ulam.Normal(5, 0.5) or the like, text such as '5 +- 0.5' or 'uniform(0, 1)', or a "
        "frozen SciPy distribution of a number or a vector."
    )


def _parse(text: str) -> Drawable:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The text has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    if family := _family(text):
        raise InputError(f"Give {text} its parameters: {_usage(family, text)}.")
    if call := _CALL.fullmatch(text):
        if family := _family(call["name"]):
            return _build(family, call["name"], split_arguments(call["arguments"]))
        if call["name"] not in FUNCTIONS:
            hint = did_you_mean(call["name"], FAMILIES) or f" There are {listed(FAMILIES)}."
            raise InputError(f"There is no distribution {excerpt(call['name'])}.{hint}")
        if call["name"] == "exp" and re.fullmatch(r"[\d.\s/]+", call["arguments"]):
            raise InputError(
                f"{excerpt(text)} could be a distribution or an exact number. Write "
                "exponential(rate) for the one, or add +- 0 for the other."
            )
    return _measurement(text)


def _measurement(text: str) -> Normal:
    """Such as 5 ± 0.5, 5 ± 10%, 5.0(5), (5 ± 0.5)e-3 or a bare number."""
    if concise := _CONCISE.fullmatch(text):
        value, error, power = concise["value"], concise["error"], concise["power"] or ""
        if "." not in error and (places := len(value.partition(".")[2])):
            error = f"{error[:-places]}.{error.zfill(places)[-places:]}"
        return Normal(_number(value + power), _number(error + power))
    shared = _SHARED_POWER.fullmatch(text)
    unit = float("1" + shared["power"]) if shared else 1.0
    value, *errors = _PLUS_MINUS.split(shared["body"] if shared else text)
    if errors[1:]:
        raise InputError(f"{excerpt(text)} has more than one ±. Make each part its own input.")
    mean, error = _number(value), errors[0].strip() if errors else "0"
    sd = abs(mean) * _number(error[:-1]) / 100 if error.endswith("%") else _number(error)
    return Normal(mean * unit, sd * unit)


def _family(name: str) -> Any:
    letters = re.sub("[-_]", "", name.lower())
    return _BY_LETTERS.get(_SYNONYMS.get(letters, letters))


def _usage(family: Any, name: str) -> str:
    return f"{name}({', '.join(inspect.signature(family).parameters)})"


def _build(family: Any, name: str, arguments: list[str]) -> Drawable:
    keywords = {match[1]: match[2] for text in arguments if (match := _KEYWORD.fullmatch(text))}
    try:
        positional = (text for text in arguments if not _KEYWORD.fullmatch(text))
        bound = inspect.signature(family).bind(*positional, **keywords).arguments
    except TypeError as error:
        raise InputError(f"Write {_usage(family, name)}: {error}.") from None
    return family(
        **{key: text if key == "formula" else _value(text) for key, text in bound.items()}
    )


def _value(text: str, depth: int = 2) -> Any:
    """A number, or a list or a matrix of them."""
    text = text.strip()
    if depth and text.startswith("[") and text.endswith("]"):
        return [_value(entry, depth - 1) for entry in split_arguments(text[1:-1])]
    return _number(text)


def _number(text: str) -> float:
    if re.fullmatch(rf"\s*{_NUMBER}{_POWER}?\s*", text):
        return float(text.replace("−", "-"))
    if not text.strip() or (formula := Formula(text)).unknowns(()):
        raise InputError(
            f"{excerpt(text.strip())} is not a number. Write a distribution as 5 +- 0.5, or as "
            "normal(5, 0.5), uniform(0, 1) and so on."
        )
    return float(formula.evaluate({}))
