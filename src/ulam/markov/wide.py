"""Non-negative numbers that neither overflow nor underflow.

The probabilities of one chain can differ by far more than 10³⁰⁸, and those of two equal wells are
linked through the barrier between them. A wide number is stored as a complex one, and stands for
real·2^(256·imag). Ordinary numbers all have imag = 0, so their arithmetic stays quick.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ulam.arrays import Floats
from ulam.engine.jit import helper

Wides: TypeAlias = NDArray[np.complexfloating[Any, Any]]

_BITS = 256
_STEP = 2.0**_BITS
_LOW, _HIGH = 2.0 ** (-_BITS / 2), 2.0 ** (_BITS / 2)


@helper
def tidy(a: complex) -> complex:
    """The same number, fit to be a factor: its real part is within 2^±128, or zero."""
    real, imag = a.real, a.imag
    while real > _HIGH:
        real, imag = real / _STEP, imag + 1
    while 0 < real < _LOW:
        real, imag = real * _STEP, imag - 1
    return complex(real, imag)


@helper
def times(a: complex, b: complex) -> complex:
    return complex(a.real * b.real, a.imag + b.imag)


@helper
def over(a: complex, b: complex) -> complex:
    return tidy(complex(a.real / b.real, a.imag - b.imag))


@helper
def plus(a: complex, b: complex) -> complex:
    if a.imag == b.imag:
        return complex(a.real + b.real, a.imag)
    if a.real == 0 or (b.imag > a.imag and b.real != 0):
        a, b = b, a
    gap = a.imag - b.imag
    scale = 1 / _STEP if gap == 1 else 1 / _STEP**2 if gap == 2 else 0.0
    return complex(a.real + b.real * scale, a.imag)


def narrow(numbers: Wides) -> Floats:
    """As float64, which may give 0 or inf."""
    with np.errstate(over="ignore", under="ignore"):
        return np.ldexp(numbers.real, _BITS * numbers.imag.clip(-9, 9).astype(np.intc))


def shares(numbers: Wides) -> Floats:
    """Each one's part of the sum."""
    fractions, exponents = np.frexp(numbers.real)
    places = exponents + _BITS * numbers.imag
    with np.errstate(under="ignore"):
        scaled = np.ldexp(
            fractions, (places - places[fractions > 0].max()).clip(-1100, 0).astype(np.intc)
        )
        return scaled / scaled.sum()
