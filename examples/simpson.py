"""At equal cost, Simpson's rule beats plain Monte Carlo in few dimensions and loses in many."""

import numpy as np
from scipy.integrate import simpson

import ulam

BUDGET = 3**12


def bump(x):
    """Its integral over the unit cube is 1, in any dimension."""
    return np.prod(np.pi / 2 * np.sin(np.pi * x))


print("dimensions  points an axis  the better   Simpson's error  Monte Carlo")
for dimensions in (1, 2, 3, 4, 6, 8, 12):
    # The rule needs an odd number of points. On a product, it is a product of 1-D rules.
    points = (int(BUDGET ** (1 / dimensions) + 1e-6) - 1) // 2 * 2 + 1
    x = np.linspace(0, 1, points)
    by_rule = abs(simpson(np.pi / 2 * np.sin(np.pi * x), x=x) ** dimensions - 1)
    plain = ulam.integrate(bump, [(0, 1)] * dimensions, n=points**dimensions, method="plain", rng=1)
    winner = "Simpson" if by_rule < plain.error else "Monte Carlo"
    print(f"{dimensions:10}  {points:14}  {winner:11}  {by_rule:15.1e}  {plain[0]:.4f}  exact 1")

print("\nTen points an axis would cost 10^d evaluations: 10¹² in the last row.")
