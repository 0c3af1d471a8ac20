"""The Ising model on a periodic lattice by single flips, against a sum over all its states."""

import numpy as np
from numba import njit

import ulam

SIDE, BETA = 4, 0.4


@njit
def pick_site(spins, generator):
    return divmod(int(generator.random() * SIDE**2), SIDE)


@njit
def change(spins, site):
    i, j = site
    around = spins[i - 1, j] + spins[(i + 1) % SIDE, j] + spins[i, j - 1] + spins[i, (j + 1) % SIDE]
    return -2 * BETA * spins[i, j] * around


@njit
def flip(spins, site):
    spins[site] *= -1


@njit
def energy(spins):
    total = 0
    for i in range(SIDE):
        for j in range(SIDE):
            total -= spins[i, j] * (spins[i - 1, j] + spins[i, j - 1])
    return total / SIDE**2


@njit
def magnetisation(spins):
    return abs(spins.sum()) / SIDE**2


def simulate(sweeps=100_000, rng=1):
    return ulam.metropolis(
        None,
        np.ones((SIDE, SIDE), np.int64),
        pick_site,
        change=change,
        apply=flip,
        observe={"energy": energy, "magnetisation": magnetisation},
        steps=sweeps * SIDE**2,
        every=SIDE**2,
        rng=rng,
    )


def enumerate_states():
    bits = np.arange(2 ** (SIDE**2))[:, None] >> np.arange(SIDE**2) & 1
    spins = (2 * bits - 1).reshape(-1, SIDE, SIDE)
    energies = -(spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum(axis=(1, 2))
    weights = np.exp(-BETA * energies)
    return {
        "energy": np.average(energies, weights=weights) / SIDE**2,
        "magnetisation": np.average(np.abs(spins.mean(axis=(1, 2))), weights=weights),
    }


if __name__ == "__main__":
    run = simulate()
    for name, exact in enumerate_states().items():
        print(f"{name:13}  {run[name].value:7.4f} ± {run[name].mc_error:.4f}  exact {exact:.4f}")
