"""Genz's (1984) six families of test integrands on the unit cube, with their closed forms."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import integrate, special

# Genz's difficulties: the sum of the coefficients in ten dimensions.
DIFFICULTY = {
    "oscillatory": 9.0,
    "product peak": 7.25,
    "corner peak": 1.85,
    "gaussian": 7.03,
    "continuous": 20.4,
    "discontinuous": 4.3,
}
SMOOTH = list(DIFFICULTY)[:4]


class Case(NamedTuple):
    function: Callable
    """Of one point, or of points of shape (n, d)."""
    formula: str
    exact: float


def case(family, dimensions, generator):
    a, u = generator.random((2, dimensions))
    a *= DIFFICULTY[family] / a.sum()
    terms = [(f"x{k + 1}", repr(float(a[k])), repr(float(u[k]))) for k in range(dimensions)]
    linear = " + ".join(f"{c}*{x}" for x, c, _ in terms)
    match family:
        case "oscillatory":
            phase = 2 * math.pi * u[0]
            return Case(
                lambda x: np.cos(phase + x @ a),
                f"cos({phase} + {linear})",
                math.cos(phase + a.sum() / 2) * np.prod(np.sinc(a / (2 * math.pi))),
            )
        case "product peak":
            floor = a**-2
            return Case(
                lambda x: 1 / np.prod(floor + (x - u) ** 2, axis=-1),
                "1/(" + "*".join(f"({c}^-2 + ({x} - {m})^2)" for x, c, m in terms) + ")",
                np.prod(a * (np.arctan(a * u) + np.arctan(a * (1 - u)))),
            )
        case "corner peak":
            return Case(
                lambda x: (1 + x @ a) ** -(dimensions + 1),
                f"(1 + {linear})^-{dimensions + 1}",
                _corner_peak(a),
            )
        case "gaussian":
            return Case(
                lambda x: np.exp(-np.sum((a * (x - u)) ** 2, axis=-1)),
                "exp(-" + " - ".join(f"({c}*({x} - {m}))^2" for x, c, m in terms) + ")",
                np.prod(
                    math.sqrt(math.pi) / (2 * a) * (special.erf(a * u) + special.erf(a * (1 - u)))
                ),
            )
        case "continuous":
            return Case(
                lambda x: np.exp(-(np.abs(x - u) @ a)),
                "exp(-" + " - ".join(f"{c}*abs({x} - {m})" for x, c, m in terms) + ")",
                np.prod(-(np.expm1(-a * u) + np.expm1(-a * (1 - u))) / a),
            )
    reach = np.where(np.arange(dimensions) < 2, u, 1.0)
    return Case(
        lambda x: np.exp(x @ a) * ((x.T[0] < u[0]) & (x.T[1] < u[1])),
        f"exp({linear})*(x1 < {u[0]} and x2 < {u[1]})",
        np.prod(np.expm1(a * reach) / a),
    )


def _corner_peak(a):
    """The sum over corners cancels badly, so this is its one-dimensional Laplace form."""

    def density(t):
        return math.exp(len(a) * math.log(t) - t - math.lgamma(len(a) + 1)) * np.prod(
            special.exprel(-a * t)
        )

    return integrate.quad(density, 0, 200, points=[len(a) / 2, len(a)], epsabs=0, epsrel=1e-13)[0]
