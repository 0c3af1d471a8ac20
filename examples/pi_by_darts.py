"""π from the share of darts that land in a circle, and what a given precision would cost."""

import math

import ulam

circle, square = "x^2 + y^2 < 1", {"x": (-1, 1), "y": (-1, 1)}
few = ulam.volume(circle, square, n=1000, method="darts", rng=1)
many = ulam.volume(circle, square, n=10**7, method="darts", rng=1)
octant = ulam.volume("x^2 + y^2 + z^2 < 1", [(0, 1)] * 3, rng=1)

print(f"{few.hits} hits of 1000 give {few[0]}; exact {math.pi:.4f}")
print(f"0.1% takes {many.points_needed(rtol=1e-3):,} darts; exact 273,240")
print(f"At 95% it takes {many.points_needed(rtol=1e-3, level=0.95):,}; exact 1,049,639")
print(f"The ball's octant is {octant[0]}; exact {math.pi / 6:.5f}")
