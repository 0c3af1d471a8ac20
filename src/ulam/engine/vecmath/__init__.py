"""Elementary functions of vectors, with NumPy's meaning for NaN, ±inf, ±0 and subnormals.

exp, log, sin and cos are within 2 ulp, the others within 4. Each reduces its argument to a short
interval and evaluates a polynomial there, without branching. The polynomials are minimax: they
come from the Remez exchange in 50-digit arithmetic, and each states its interval and the relative
error that it leaves in the function once its coefficients are rounded.
"""

from ulam.engine.vecmath.exponential import cosh, erf, exp, exp2, expm1, sinh, tanh
from ulam.engine.vecmath.logarithm import log, log1p, log2, log10, power
from ulam.engine.vecmath.trigonometry import arctan, cos, sin, tan

__all__ = [
    "arctan",
    "cos",
    "cosh",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "power",
    "sin",
    "sinh",
    "tan",
    "tanh",
]
