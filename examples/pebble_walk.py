"""π from a walk that throws a pebble at each step, and stays put when it lands out of bounds."""

import math

import ulam


def in_square(point):
    return 0.0 if max(abs(point[0]), abs(point[1])) <= 1 else -math.inf


def throw(point, generator):
    return point[0] + generator.uniform(-0.3, 0.3), point[1] + generator.uniform(-0.3, 0.3)


def throw_until_inside(point, generator):
    """A tempting mistake. It visits the edges too seldom, so it overestimates π."""
    while in_square(landing := throw(point, generator)) == -math.inf:
        pass
    return landing


def four_if_in_circle(point):
    return 4.0 * (point[0] ** 2 + point[1] ** 2 < 1)


def walk(propose=throw, steps=100_000, rng=1):
    observe = {"pi": four_if_in_circle}
    return ulam.metropolis(in_square, (1.0, 1.0), propose, steps=steps, observe=observe, rng=rng)


if __name__ == "__main__":
    run, wrong = walk(), walk(throw_until_inside)["pi"]
    pi = run["pi"]
    naive = pi.error / math.sqrt(run.n)
    print(f"staying put  {pi.value:.3f} ± {pi.mc_error:.3f}  exact {math.pi:.3f}")
    print(f"retrying     {wrong.value:.3f} ± {wrong.mc_error:.3f}  exact 3.39")
    print(f"The error is {pi.mc_error / naive:.1f} times that of as many independent points.")
