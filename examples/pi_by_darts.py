"""π from the share of darts that land in a circle, and what a given precision would cost."""

import itertools
import math

import ulam


def throw(n, rng):
    return ulam.volume("x^2 + y^2 < 1", [(-1, 1)] * 2, n=n, method="darts", rng=rng)


# About one run in fifty has the textbook's count.
rounds = (throw(1000, seed) for seed in itertools.count())
textbook = next(run for run in rounds if run.hits == 772)
many = throw(10**7, rng=1)
at_1000 = many.error / many.value * math.sqrt(many.n / 1000)
needed, at_95 = many.points_needed(rtol=1e-3), many.points_needed(rtol=1e-3, level=0.95)
octant = ulam.volume("x^2 + y^2 + z^2 < 1", [(0, 1)] * 3, rng=1)

print(f"772 hits of 1000         {textbook[0]:.3f}      exact 3.088 ± 0.053")
print(f"10,000,000 darts         {many[0]:.5f}  exact {math.pi:.5f}")
print(f"relative error of 1000   {at_1000:.2%}              exact 1.65%")
print(f"darts for 0.1%           about {needed:<11,}  exact 273,240")
print(f"darts for 0.1% at 95%    about {at_95:<11,}  exact 1,049,639")
print(f"the unit ball's octant   {octant[0]:.5f}  exact {math.pi / 6:.5f}")
