"""Effective samples a second and an evaluation: on both sides, the least bulk ESS of a parameter.

Ulam starts far from the mode and pays for its warm-up and diagnostics. A peer starts at the mode.
"""

import functools
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np

import ulam
from ulam.statistics.convergence import diagnose

SEEDS = range(1, 4)
CORES = len(os.sched_getaffinity(0))
X = np.linspace(0, 10, 200)
TRUTH = np.array([5.0, 2.0, 1.0])
Y = 5 * np.exp(-X / 2) + 1 + 0.2 * np.random.default_rng(200).normal(size=X.size)


def decay(p, xp=np):
    """Of one point, or of many along a first axis."""
    a, tau, c = p if p.ndim == 1 else p.T[..., None]
    return -0.5 * xp.sum(((a * xp.exp(-X / tau) + c - Y) / 0.2) ** 2, axis=-1)


def gaussian(size, condition=1000):
    axes = np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]
    precision = (axes / np.geomspace(1, condition, size)) @ axes.T
    return lambda p, xp=np: -0.5 * xp.sum((p @ precision) * p, axis=-1)


def logistic(size, rows=100):
    generator = np.random.default_rng(size)
    design = generator.normal(size=(rows, size)) + generator.normal(size=(rows, 1))
    signs = np.sign(design.mean(axis=1) + generator.logistic(size=rows))[:, None]
    return lambda p: -np.logaddexp(0, -p @ (signs * design).T).sum(-1) - (p * p).sum(-1) / 8


def least_ess(draws):
    """Of shape (chain, draw, parameter)."""
    return min(diagnose(np.array(series)).ess for series in np.moveaxis(draws, 2, 0))


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def our_rate(density, start, ess, workers):
    run = functools.partial(ulam.sample, density, start, ess=ess, workers=workers)
    run(rng=0)
    found = [timed(functools.partial(run, rng=seed)) for seed in SEEDS]
    return statistics.median(result.ess.min() / taken for result, taken in found)


def emcee_runs(density, mode, walkers, steps):
    """For each move: effective samples, seconds and evaluations. The snooker move is biased."""
    import emcee

    for move in (emcee.moves.StretchMove(), emcee.moves.DEMove()):
        start = mode + 0.01 * np.random.default_rng(1).normal(size=(walkers, len(mode)))
        state = emcee.State(start, random_state=np.random.RandomState(1).get_state())
        sampler = emcee.EnsembleSampler(walkers, len(mode), density, moves=move, vectorize=True)
        _, taken = timed(functools.partial(sampler.run_mcmc, state, steps))
        draws = sampler.get_chain(discard=steps // 10).transpose(1, 0, 2)
        yield least_ess(draws), taken, walkers * steps


def emcee_rate(density, mode):
    runs = (run for walkers in (32, 128) for run in emcee_runs(density, mode, walkers, 2000))
    return max(ess / taken for ess, taken, _ in runs)


def nuts_rate(density, mode, draws):
    """One chain's rate, warm-up included and compilation not, as if each core ran its own."""
    import blackjax
    import jax

    jax.config.update("jax_enable_x64", True)
    log_density = functools.partial(density, xp=jax.numpy)

    @jax.jit
    def chain(key):
        first, second = jax.random.split(key)
        warm_up = blackjax.window_adaptation(
            blackjax.nuts, log_density, is_mass_matrix_diagonal=False
        )
        (state, settings), _ = warm_up.run(first, jax.numpy.asarray(mode), num_steps=1000)
        nuts = blackjax.nuts(log_density, **settings)

        def step(state, key):
            state, _ = nuts.step(key, state)
            return state, state.position

        return jax.lax.scan(step, state, jax.random.split(second, draws))[1]

    def run(seed):
        return np.asarray(chain(jax.random.key(seed)))

    run(0)
    found = [timed(functools.partial(run, seed)) for seed in SEEDS]
    return CORES * statistics.median(least_ess(kept[None]) / taken for kept, taken in found)


@dataclass
class Rate:
    name: str
    density: Callable[..., object]
    start: list[float]
    ess: int
    peer: Callable[[], float]
    target: float

    def measure(self):
        ours, alone = (our_rate(self.density, self.start, self.ess, w) for w in (None, 1))
        peer = self.peer()
        found = (
            f"{ours:,.0f} against {peer:,.0f} a second: "
            f"{ours / peer:.3g}× ({alone / peer:.3g}× on one thread)"
        )
        return found, f"{self.target}×", ours / peer >= self.target


@dataclass
class Yield:
    name: str
    density: Callable[..., object]
    start: list[float]
    mode: np.ndarray
    target: float = 3

    def measure(self):
        runs = [ulam.sample(self.density, self.start, compile=False, rng=seed) for seed in SEEDS]
        ours = statistics.median(run.ess.min() / run.evaluations for run in runs)
        peer = max(ess / count for ess, _, count in emcee_runs(self.density, self.mode, 32, 4000))
        found = f"{ours:.3f} against {peer:.3f} an evaluation: {ours / peer:.3g}×"
        return found, f"{self.target}×", ours / peer >= self.target


def well(k):
    return -0.5 * (k / 3) ** 2


def hop(k, generator):
    return k + (1 if generator.random() < 0.5 else -1)


def tour(order):
    return -0.5 * np.abs(order[1:] - order[:-1]).sum()


def swap(order, generator):
    i, j = int(generator.random() * len(order)), int(generator.random() * len(order))
    order[i], order[j] = order[j], order[i]
    return order


def by_hand(log_weight, propose, duplicate, observe, jit):
    """The loop of a textbook. It keeps what it observes, but gives no error."""

    def loop(state, steps, generator):
        weight, seen = log_weight(state), np.empty(steps)
        for step in range(steps):
            proposed = propose(duplicate(state), generator)
            new_weight = log_weight(proposed)
            if new_weight >= weight or generator.random() < math.exp(new_weight - weight):
                state, weight = proposed, new_weight
            seen[step] = observe(state)
        return seen

    return jit(loop)


@dataclass
class Walk:
    name: str
    start: object
    functions: tuple[Callable[..., object], ...]
    """The log-weight, the proposal, a copy and an observer."""
    jit: Callable[..., object]
    steps: int

    def measure(self):
        functions = log_weight, propose, _, observe = [*map(self.jit, self.functions)]
        loop, options = by_hand(*functions, self.jit), {"observe": observe, "warmup": 0, "rng": 1}
        runs = (
            lambda: ulam.metropolis(log_weight, self.start, propose, steps=self.steps, **options),
            lambda: loop(self.start, self.steps, np.random.default_rng(1)),
        )
        ours, peer = (min(timed(run)[1] for _ in range(4)) * 1e9 / self.steps for run in runs)
        return f"{ours:,.0f} against {peer:,.0f} ns a step: {peer / ours:.3g}×", "1×", ours <= peer


def walks():
    states = {
        "integer": (0, (well, hop, lambda k: k, lambda k: k)),
        "permutation": (np.arange(8), (tour, swap, lambda s: s.copy(), lambda s: s[0])),
    }
    for tier, jit, steps in (("Python", lambda f: f, 10**5), ("Numba", numba.njit, 10**7)):
        for kind, (start, functions) in states.items():
            count = steps if kind == "integer" else steps // 3
            yield Walk(f"metropolis, {kind}, against a {tier} loop", start, functions, jit, count)


def rows():
    yield from walks()
    guess, wide, ess = [1.0, 1.0, 0.0], gaussian(30), 40_000
    by_emcee = functools.partial(emcee_rate, decay, TRUTH)
    yield Rate("sampling, decay, against emcee", decay, guess, ess, by_emcee, 100)
    for name, density, start, mode in (
        ("decay", decay, guess, TRUTH),
        ("30-D Gaussian", wide, [10.0] * 30, np.zeros(30)),
    ):
        by_nuts = functools.partial(nuts_rate, density, mode, ess // CORES)
        yield Rate(f"sampling, {name}, against NUTS", density, start, ess, by_nuts, 3)
    yield Yield("sampling, opaque decay, against emcee", decay, guess, TRUTH)
    for name, density in (("Gaussian", gaussian(10)), ("logistic regression", logistic(10))):
        yield Yield(
            f"sampling, opaque 10-D {name}, against emcee", density, [3.0] * 10, np.zeros(10)
        )
