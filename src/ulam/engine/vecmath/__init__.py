"""Elementary functions of vectors, with NumPy's meaning for NaN, ±inf, ±0 and subnormals.

exp, log, sin and cos are within 2 ulp, erfc and the gamma functions within 8, and the others
within 4, but for digamma and logaddexp near their zeros. Each reduces its argument to a short
interval and evaluates a polynomial there, and branches only for rare arguments. The polynomials
are minimax: they come from the Remez exchange in 50-digit arithmetic, and each states its interval
and the relative error that it leaves in the function once its coefficients are rounded.
"""

from ulam.engine.vecmath.algebraic import cbrt, hypot, remainder
from ulam.engine.vecmath.error_function import erf, erfc
from ulam.engine.vecmath.exponential import cosh, exp, exp2, expm1, sinh, tanh
from ulam.engine.vecmath.gamma_function import digamma, gamma, gammaln
from ulam.engine.vecmath.logarithm import (
    arccosh,
    arcsinh,
    arctanh,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    power,
)
from ulam.engine.vecmath.trigonometry import arccos, arcsin, arctan, arctan2, cos, sin, tan

__all__ = [
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "cbrt",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "gamma",
    "gammaln",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "power",
    "remainder",
    "sin",
    "sinh",
    "tan",
    "tanh",
]
