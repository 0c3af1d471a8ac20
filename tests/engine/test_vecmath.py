import ctypes
import functools
import itertools
import math
import sys

import mpmath
import numpy as np
import pytest
import scipy.special
from llvmlite import ir

from ulam.engine import jit, vecmath
from ulam.engine.vector import LANES, REALS, Vector

LARGEST, SMALLEST_NORMAL, SMALLEST = sys.float_info.max, sys.float_info.min, math.ulp(0.0)
ULP_BOUNDS = dict.fromkeys(vecmath.__all__, 4) | dict.fromkeys(["exp", "log", "sin", "cos"], 2)
ULP_BOUNDS |= dict.fromkeys(["erfc", "digamma", "gamma", "gammaln"], 8)
OF_TWO = ["power", "hypot", "arctan2", "remainder", "logaddexp"]


def emit(name, module):
    """Write a function that applies `name` to the vectors at two addresses, in place."""
    signature = ir.FunctionType(ir.VoidType(), [REALS.as_pointer()] * 2)
    function = ir.Function(module, signature, f"test_vecmath_{name}")
    builder = ir.IRBuilder(function.append_basic_block())
    x, y = (Vector(builder, builder.load(pointer, align=8)) for pointer in function.args)
    result = getattr(vecmath, name)(*(x, y)[: 1 + (name in OF_TWO)])
    builder.store(result.value, function.args[0], align=8)
    builder.ret_void()


def evaluate(name, *arguments):
    address = jit.compile_function(f"test_vecmath_{name}", functools.partial(emit, name))
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(address)
    size = len(arguments[0])
    x, y = np.ones((2, size + LANES))
    x[:size], y[:size] = arguments[0], arguments[-1]
    for start in range(0, size, LANES):
        call(x[start:].ctypes.data, y[start:].ctypes.data)
    return x[:size]


def worst_ulp(name, arguments, results):
    """The largest error, in units of the exact answer's last place."""
    spelled = {
        "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
        "gammaln": lambda x: mpmath.loggamma(x).real,
        "logaddexp": lambda x, y: mpmath.log(mpmath.exp(x) + mpmath.exp(y)),
        "remainder": lambda x, y: mpmath.mpf(x % y),
        "exp2": lambda x: mpmath.power(2, x),
        "log2": lambda x: mpmath.log(x, 2),
    }
    exact_function = spelled.get(name) or getattr(mpmath, name.replace("arc", "a"))
    errors = []
    with mpmath.workprec(100):
        for result, *point in np.transpose([results, *arguments]).tolist():
            exact = exact_function(*point)
            rounded = float(exact)
            overflowed = math.isinf(rounded) and result == rounded
            errors.append(0.0 if overflowed else float(abs(result - exact) / math.ulp(rounded)))
    return np.max(errors)  # Unlike max(), this keeps a NaN.


def sample(name, size):
    """Arguments across the domain of `name`, `size` from each region that could go wrong."""
    rng = np.random.default_rng(0)

    def between(low, high):
        return rng.uniform(low, high, size)

    def decades(low, high):
        return np.exp(between(math.log(low), math.log(high)))

    def signed(values):
        return values * rng.choice([-1, 1], size)

    tiny, everything = decades(SMALLEST, SMALLEST_NORMAL), decades(SMALLEST, LARGEST)
    small = signed(decades(1e-17, 1))
    positive = [tiny, everything, 1 + small / 2, between(0.5, 2), between(0.68, 0.73)]
    real = [signed(tiny), small, between(-1, 1), between(-7, 7), between(-45, 45)]
    match name:
        case "power":
            bases = np.concatenate([*positive, between(1.38, 1.45)])
            bases = bases[bases != 1]
            # Exponents that span the range of results, then ordinary ones, then whole ones.
            spanning = rng.uniform(-746, 711, bases.size) / np.log(bases)
            return (
                np.concatenate([bases, between(0, 100), between(-10, 0)]),
                np.concatenate([spanning, between(-5, 5), between(-300, 300).round()]),
            )
        case "hypot" | "arctan2" | "remainder":
            sizes = [tiny, everything, decades(1e-9, 1e9), between(0, 1), between(0, 1)]
            x = np.concatenate([signed(values) for values in sizes])
            near_multiples = between(-1e6, 1e6).round() * 0.1
            return np.append(x, near_multiples), np.append(rng.permutation(x), np.full(size, 0.1))
        case "logaddexp":
            return between(0, 40), between(-800, 800)
        case "arcsin" | "arccos" | "arctanh":
            regions = [signed(tiny), small, between(-1, 1), signed(1 - decades(1e-15, 1))]
        case "arccosh":
            regions = [1 + everything, 1 + decades(1e-15, 1), between(1, 3)]
        case "erfc":
            regions = [*real, between(0, 28)]
        case "gamma" | "gammaln":
            regions = [decades(1e-300, 170), between(-20, 0), between(0, 3), between(0, 15)]
            regions += [1 + small / 2, 2 + small, between(130, 171)]
        case "digamma":
            regions = [decades(1e-300, 0.5), decades(8, LARGEST), between(8, 12)]
        case "log" | "log2" | "log10":
            regions = positive
        case "log1p":
            regions = [*positive, -tiny, small, between(-1, 1), decades(1e-15, 1) - 1]
        case "exp" | "expm1" | "sinh" | "cosh":
            regions = [*real, between(-750, 750), between(-746, -707), between(708, 711)]
        case "exp2":
            regions = [*real, between(-1100, 1100), between(-1076, -1021), between(1022, 1025)]
        case "sin" | "cos" | "tan":
            quarter_turns = decades(1, 1e12).round() * (math.pi / 2)
            wide = [signed(everything), signed(decades(1, 1e14))]
            regions = [*real, *wide, quarter_turns, quarter_turns + math.pi / 4]
        case _:
            regions = [*real, signed(decades(SMALLEST, 1e100))]
    return (np.concatenate(regions),)


def special_arguments(name):
    sizes = [0, SMALLEST, SMALLEST_NORMAL, 1e-200, 0.5, 1 - 2**-53, 1, 1 + 2**-52, 2, 2.5, 3]
    sizes += [709.78, 709.79, 710.47, 710.48, 745.13, 745.14, 1023, 1024, 1074, 1075, 1e4]
    sizes += [2**52 - 0.5, 2**52 + 1, 2**53 - 1, 2**53, 1e200, LARGEST, math.inf, math.nan]
    if "gamma" in name:  # SciPy loses digits near the zeros, and differs from C at the poles.
        return np.array(
            [[0, -0.0, SMALLEST_NORMAL, 0.5, 1, 2, 3, 1e4, LARGEST, math.inf, math.nan]]
        )
    values = np.concatenate([sizes, np.negative(sizes)])
    return np.transpose(list(itertools.product(values, repeat=1 + (name in OF_TWO))))


@pytest.mark.parametrize("size", [250, pytest.param(10_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_error_is_within_bound(name, size):
    arguments = sample(name, size)
    assert worst_ulp(name, arguments, evaluate(name, *arguments)) <= ULP_BOUNDS[name]


@pytest.mark.parametrize("spoil", [lambda y: y + 3 * math.ulp(y), lambda y: math.nan])
def test_one_wrong_result_breaks_the_bound(spoil):
    x = np.linspace(-1, 1, 50)
    results = evaluate("exp", x)
    results[20] = spoil(results[20])
    assert not worst_ulp("exp", [x], results) <= ULP_BOUNDS["exp"]


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_digits_survive_next_to_multiples_of_half_pi(name):
    # Continued fractions give the floats of each binade that come closest to such a multiple.
    closest = []
    with mpmath.workprec(300):
        for exponent in range(-52, -10):
            rest, previous, numerator = mpmath.ldexp(mpmath.pi / 2, -exponent), 0, 1
            while (following := int(rest) * numerator + previous) < 2**53:
                rest, previous, numerator = 1 / mpmath.frac(rest), numerator, following
            closest.append(math.ldexp(numerator, exponent))
    assert worst_ulp(name, [closest], evaluate(name, closest)) <= ULP_BOUNDS[name]


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_special_values_match_numpy(name):
    arguments = special_arguments(name)
    with np.errstate(all="ignore"):
        expected = getattr(np if hasattr(np, name) else scipy.special, name)(*arguments)
    results = evaluate(name, *arguments)
    np.testing.assert_allclose(results, expected, rtol=1e-15)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(results[numbers]), np.signbit(expected[numbers]))


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_lanes_ignore_their_neighbours(name):
    arguments = np.hstack([sample(name, 50), special_arguments(name)])
    order = np.random.default_rng(0).permutation(arguments.shape[1])
    shuffled = evaluate(name, *arguments[:, order])
    np.testing.assert_array_equal(shuffled, evaluate(name, *arguments)[order])


def test_exact_powers_are_exact():
    twos, tens = np.arange(-1074, 1024), np.arange(-307, 309)
    np.testing.assert_array_equal(evaluate("exp2", twos), np.ldexp(1.0, twos))
    np.testing.assert_array_equal(evaluate("log2", np.ldexp(1.0, twos)), twos)
    np.testing.assert_array_equal(evaluate("log10", [float(f"1e{n}") for n in tens]), tens)


def test_small_whole_powers_are_exact():
    bases, exponents = np.mgrid[-20:21, :11].reshape(2, -1)
    np.testing.assert_array_equal(evaluate("power", bases, exponents), bases**exponents)


def test_small_factorials_and_cubes_are_exact():
    whole = np.arange(1, 10)
    np.testing.assert_array_equal(evaluate("gamma", whole), scipy.special.factorial(whole - 1))
    np.testing.assert_array_equal(evaluate("gammaln", [1, 2]), 0)
    np.testing.assert_array_equal(evaluate("cbrt", np.arange(-99, 99) ** 3), np.arange(-99, 99))


def test_digamma_between_its_zeros():
    x = np.random.default_rng(0).uniform(-20, 10, 1000)
    assert evaluate("digamma", x) == pytest.approx(scipy.special.psi(x), rel=1e-12, abs=1e-13)


@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_only_rare_lanes_need_libm(name):
    module = ir.Module()
    emit(name, module)
    always = module.get_global(f"test_vecmath_{name}").blocks[0].instructions
    callees = [step.callee.name for step in always if isinstance(step, ir.CallInstr)]
    assert all(callee.startswith("llvm.") for callee in callees)
