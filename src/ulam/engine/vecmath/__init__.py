"""Elementary functions of vectors."""

from ulam.engine.vector import Vector, libm


def exp(x: Vector) -> Vector:
    return libm("exp", x)


def exp2(x: Vector) -> Vector:
    return libm("exp2", x)


def expm1(x: Vector) -> Vector:
    return libm("expm1", x)


def log(x: Vector) -> Vector:
    return libm("log", x)


def log2(x: Vector) -> Vector:
    return libm("log2", x)


def log10(x: Vector) -> Vector:
    return libm("log10", x)


def log1p(x: Vector) -> Vector:
    return libm("log1p", x)


def sin(x: Vector) -> Vector:
    return libm("sin", x)


def cos(x: Vector) -> Vector:
    return libm("cos", x)


def tan(x: Vector) -> Vector:
    return libm("tan", x)


def sinh(x: Vector) -> Vector:
    return libm("sinh", x)


def cosh(x: Vector) -> Vector:
    return libm("cosh", x)


def tanh(x: Vector) -> Vector:
    return libm("tanh", x)


def arctan(x: Vector) -> Vector:
    return libm("atan", x)


def erf(x: Vector) -> Vector:
    return libm("erf", x)


def power(x: Vector, y: Vector) -> Vector:
    return libm("pow", x, y)
