"""Noise that neighbouring rows share: its spectrum, learnt from a fit's residuals.

Stationary noise is nearly independent between the terms of a cosine transform. The restricted
likelihood of those terms allows for the slow noise that the fit itself has absorbed. Each resample
takes its spectrum from the posterior, so doubt about the memory widens the intervals.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ulam.arrays import Floats, Integers
from ulam.engine.linalg import norms, product
from ulam.fitting.optimum import Optimum

MAX_PARAMETERS = 100

_BANDS = 192
_MEMORIES = 48
_WHITE_SHARES = np.array([0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.01, 1e-4, 0])
_SPECTRA = 2048
# These two are set by measured coverage. The second is the power of the memory in the prior.
_POWER_FITTED = 0.8
_SHORT_MEMORY_PREFERENCE = 0.5


@dataclass(frozen=True, eq=False)
class Drift:
    amplitudes: Floats
    """Of shape (spectra, bands), each drawn from the posterior."""
    bands: Integers
    """The band of each term of the transform, whose length may be padded for speed."""
    memory: float
    """In rows: the posterior's median."""

    @classmethod
    def of(cls, optimum: Optimum, key: int) -> Drift:
        size, rows = optimum.directions.shape
        scale = float(norms(optimum.residuals))
        terms = fft.dct(np.vstack([optimum.directions, optimum.residuals / scale]), norm="ortho")
        edges = np.unique(np.append(0, np.geomspace(1, rows, _BANDS).round().astype(int)))
        parts = np.split(terms, edges[1:-1], axis=1)
        grams = np.array([product(part, part.T).ravel() for part in parts])
        spectra, memories = _candidates(np.pi * (edges[1:] + edges[:-1] - 1) / 2 / rows, rows)

        # Errors hang on the slow noise. The faint fast end, where filters differ most, is left out.
        power = grams[:, -1].cumsum()
        used = max(np.searchsorted(power, _POWER_FITTED), np.searchsorted(edges, size + 32)) + 1
        counts, fitted = np.diff(edges)[:used].astype(float), spectra[:, :used]
        dof = counts.sum() - size
        sums = product(1 / fitted, grams[:used]).reshape(-1, size + 1, size + 1)
        # The ridge stands for a parameter that only the fast end determines.
        ridge = 1e-10 * np.diag([1] * size + [0])
        pivots = np.linalg.cholesky(sums + ridge).diagonal(axis1=1, axis2=2)
        log_weights = (
            -0.5 * product(np.log(fitted), counts)
            - np.log(pivots[:, :-1]).sum(axis=1)
            - dof * np.log(pivots[:, -1])
            - _SHORT_MEMORY_PREFERENCE * np.log(memories)
        )
        weights = np.exp(log_weights - log_weights.max())
        generator = np.random.Generator(np.random.Philox(key % 2**64))
        chosen = generator.choice(len(weights), _SPECTRA, p=weights / weights.sum())
        sizes = scale * pivots[chosen, -1] / np.sqrt(generator.chisquare(dof, _SPECTRA))
        length = fft.next_fast_len(rows, real=True)
        return cls(
            np.sqrt(spectra[chosen]) * sizes[:, None],
            np.searchsorted(edges, np.arange(length) * rows / length, "right") - 1,
            float(np.median(memories[chosen])),
        )

    def coloured(self, white: Floats, first: int) -> Floats:
        """From normal variates of shape (groups, terms, lanes), for resamples from `first` on."""
        groups, _, lanes = white.shape
        spectra = self.amplitudes[np.arange(first, first + groups * lanes) % _SPECTRA]
        white *= spectra.reshape(groups, lanes, -1).swapaxes(1, 2)[:, self.bands]
        return np.asarray(fft.idct(white, axis=1, norm="ortho", overwrite_x=True))


def _candidates(frequencies: Floats, rows: int) -> tuple[Floats, Floats]:
    """White noise plus noise through one or two low-pass filters; and the memory of each."""
    spectra, memories = [], []
    for memory, poles in itertools.product(np.geomspace(0.5, rows / 2, _MEMORIES), (1, 2)):
        keep = np.exp(-poles / memory)
        filtered = (1 - keep**2) / ((1 - keep) ** 2 + 4 * keep * np.sin(frequencies / 2) ** 2)
        if poles == 2:
            filtered = filtered**2 * (1 - keep**2) / (1 + keep**2)
        spectra.append(_WHITE_SHARES[:, None] + np.outer(1 - _WHITE_SHARES, filtered))
        memories.append(np.full(len(_WHITE_SHARES), memory))
    return np.vstack(spectra), np.concatenate(memories)
