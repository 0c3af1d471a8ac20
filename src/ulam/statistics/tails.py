"""How heavy the tail of a sum's terms is, from the largest few of each of several runs."""

import numpy as np

from ulam.arrays import Floats


def tail_exponent(largest: Floats) -> Floats:
    """Hill's estimate of ξ, where a term exceeds t with a chance of t^(−1/ξ).

    The variance is infinite from ½ up, and the mean from 1. `largest` has shape (kept, ..., runs),
    in falling order; a run with too few terms above zero says nothing.
    """
    floor = largest[-1]
    with np.errstate(all="ignore"):
        excess = np.where(floor > 0, np.log(largest[:-1] / floor).mean(axis=0), 0.0)
    return excess.sum(axis=-1) / np.maximum((floor > 0).sum(axis=-1), 1)
