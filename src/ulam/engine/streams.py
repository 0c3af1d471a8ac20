"""Counter-based random numbers: a word depends on its seed, stream and position alone."""

import math

from numba.cpython.unsafe.numbers import leading_zeros

from ulam.engine import vecmath
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, in_kernels
from ulam.engine.vector import from_bits, sqrt

INDEX_BATCH = 240

_LOW = 0xFFFFFFFF


@in_kernels
def philox(key: Lanes, stream: Lanes, position: Lanes) -> tuple[Lanes, Lanes]:
    """Two random 64-bit words a lane, by Philox4x32-10 (Salmon, Moraes, Dror & Shaw 2011).

    Each 32-bit word sits in a 64-bit lane, where a masked product is one vector multiply.
    """
    a, b, c, d = position, position >> 32, stream, stream >> 32
    k0, k1 = key, key >> 32
    for _ in range(10):
        p, q = (a & _LOW) * 0xD2511F53, (c & _LOW) * 0xCD9E8D57
        a, b, c, d = (q >> 32) ^ b ^ k0, q, (p >> 32) ^ d ^ k1, p
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return (a << 32) | (b & _LOW), (c << 32) | (d & _LOW)


@in_kernels
def to_uniform(word: Lanes) -> Lanes:
    """One of 2⁵² equally spaced numbers strictly between 0 and 1, symmetric about ½."""
    return from_bits((word >> 12) | 0x3FF0000000000000) - (1.0 - 2.0**-53)


@in_kernels
def to_normals(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """Two independent standard normals from two words, by Box and Muller's transform."""
    radius = sqrt(-2 * vecmath.log(to_uniform(first)))
    angle = 2 * math.pi * to_uniform(second)
    return radius * vecmath.cos(angle), radius * vecmath.sin(angle)


@in_kernels
def take_index(word: Lanes, size: Lanes) -> tuple[Lanes, Lanes]:
    """An index below `size` (< 2³²), and the word that is left to take another from.

    The word is a binary fraction; times `size`, its whole part is the index and its fraction the
    rest.
    """
    low = (word & _LOW) * (size & _LOW)
    high = (word >> 32) * (size & _LOW) + (low >> 32)
    return high >> 32, (high << 32) | (low & _LOW)


@helper
def fill_indices(out: Lanes, wanted: int, size: int, key: int, streams: Lanes, start: int) -> int:
    """Write up to `wanted` indices below `size`, and say how many.

    They use no more than as many positions of the stream. `out` has `INDEX_BATCH` vectors.
    """
    # Taking 40 of a word's 64 bits leaves every tuple of indices within 10⁻⁷ of its odds.
    per_word = max(1, min(8, 40 // (64 - leading_zeros(size - 1 | 1))))
    count = min(wanted, len(out) - len(out) % (2 * per_word))
    pairs = (count + 2 * per_word - 1) // (2 * per_word)
    # The words wait where the last of their indices will go.
    words = out[2 * pairs * (per_word - 1) :]
    for pair in range(pairs):
        words[2 * pair], words[2 * pair + 1] = philox(key, streams, start + pair)
    for turn in range(per_word):
        indices = out[2 * pairs * turn :]
        for k in range(2 * pairs):
            index, words[k] = take_index(words[k], size)
            indices[k] = index
    return count
