"""The error function and its complement."""

from ulam.engine.vecmath.arithmetic import clamp, copysign, polynomial
from ulam.engine.vecmath.exponential import exp_of_sum, moderate_expm1
from ulam.engine.vector import Vector, fma, where

# ln(erfc(x))/x for 0 ≤ x ≤ 6, beyond which erf rounds to 1. Error 9.2e-17 in erf.
_LOG_ERFC = (
    -1.1283791670955126,
    -0.6366197723676085,
    -0.10277260329999204,
    0.019128446958966767,
    0.00020919529671371525,
    -0.0016962110925726167,
    0.0005901497776877957,
    -2.5965797660374607e-05,
    -6.426298373306947e-05,
    2.927252373505494e-05,
    -2.7229102894723587e-06,
    -3.6450532952046624e-06,
    2.498764706772513e-06,
    -9.001196837282844e-07,
    1.9863234840309172e-07,
    -1.8549606945587696e-08,
    -4.493013941119987e-09,
    2.3353411799342894e-09,
    -5.279964293071731e-10,
    7.46363348820034e-11,
    -6.775252002910093e-12,
    3.642770788795933e-13,
    -8.868535305564743e-15,
)

# (1 + 2x)·exp(x²)·erfc(x) in powers of (x − 3)/(x + 3), for 0 ≤ x ≤ 28, beyond which erfc
# underflows (Shepherd and Laframboise's form). Error 6.0e-17.
_SCALED_ERFC = (
    1.2530080582697296,
    -0.13562110612458053,
    -0.04756229435344914,
    0.1296451587026905,
    -0.11927366341539407,
    0.06830802734628867,
    -0.02377051491673181,
    0.002529391781005185,
    0.0018886903351741375,
    -0.0007798319773326866,
    -0.00010515961063480092,
    0.0001250978450774886,
    4.948511068622648e-06,
    -2.009565310383254e-05,
    -7.282012783895823e-07,
    3.462022088077722e-06,
    3.4944270561510305e-07,
    -6.02553055347305e-07,
    -1.3095706241568016e-07,
    9.015784698967417e-08,
    3.24317171050842e-08,
    -7.992165701020375e-09,
    -3.9810857058515785e-09,
)


def erf(x: Vector) -> Vector:
    size = clamp(abs(x), 6.0)
    return copysign(moderate_expm1(size * polynomial(size, _LOG_ERFC)), x)


def erfc(x: Vector) -> Vector:
    size = clamp(abs(x), 28.0)
    scaled = polynomial((size - 3) / (size + 3), _SCALED_ERFC) / fma(size, 2.0, 1.0)
    square = size * size
    tail = scaled * exp_of_sum(-square, fma(-size, size, square))
    return where(x < 0, 2 - tail, tail)
