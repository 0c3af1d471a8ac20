"""A Gaussian of mean 1 and variance 2 from 1000 Box–Muller draws, under its density."""

import math

import numpy as np
from matplotlib import pyplot

import ulam

gaussian = ulam.Normal(1, math.sqrt(2))
direct = ulam.draw(gaussian, 1000, method="box-muller", rng=1)

# The same from a generator that gives only uniforms on (−R, R).
R = 5
u, v = (ulam.draw(ulam.Uniform(-R, R), (2, 500), rng=2) + R) / (2 * R)
mapped = gaussian.mean + gaussian.sd * np.concatenate(ulam.box_muller(u, v))

for name, draws in {"direct": direct, "mapped": mapped}.items():
    mean, variance = ulam.jackknife(draws, ["mean(x)", "var(x)"])
    print(f"{name}  mean      {mean:.3f}  exact 1")
    print(f"{name}  variance  {variance:.3f}  exact 2")
    figure = gaussian.plot(draws)
    figure.savefig(f"gaussian_{name}.png")
    pyplot.close(figure)
