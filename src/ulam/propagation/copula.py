"""The Gaussian copula that gives inputs of any distribution a stated Pearson correlation."""

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.base import Distribution, real_array, score_grid
from ulam.distributions.continuous import Normal
from ulam.distributions.multivariate import correlation_factor
from ulam.engine.linalg import norms
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import normalise

_ORDERS = 64
# About the quadrature's error at a jump, so that a correlation at its very limit is accepted.
_SLACK = 5e-4


def correlation_matrix(given: Any, names: Sequence[str]) -> Floats:
    """From a dict of pairs, or from a matrix over all the inputs."""
    matrix = np.eye(len(names))
    if isinstance(given, Mapping):
        stated: dict[frozenset[int], float] = {}
        for pair, value in given.items():
            i, j = _places(pair, names)
            if not (isinstance(value, numbers.Real) and abs(float(value)) <= 1):
                raise InputError(
                    f"The correlation of {listed(pair)} must be a number from −1 to 1, not {value}."
                )
            if stated.setdefault(frozenset((i, j)), float(value)) != value:
                raise InputError(f"The correlation of {listed(pair)} is given twice, differently.")
            matrix[i, j] = matrix[j, i] = value
        return matrix
    if hasattr(given, "columns") and set(map(str, given.columns)) == set(names):
        given = given.loc[list(names), list(names)]
    matrix = real_array(given, "correlation")
    if matrix.shape != (len(names),) * 2 or not np.allclose(matrix.diagonal(), 1):
        raise InputError(
            "correlation must be a dict such as {('a', 'b'): 0.8}, or a matrix with a row for each "
            f"of the {len(names)} inputs and 1 on its diagonal. For a covariance, use "
            "ulam.MultivariateNormal."
        )
    return matrix


def _places(pair: Any, names: Sequence[str]) -> list[int]:
    if not (isinstance(pair, tuple) and len(pair) == 2 and pair[0] != pair[1]):
        raise InputError(f"A correlation joins two different inputs, as ('a', 'b'), not {pair!r}.")
    wanted = [normalise(str(name)) for name in pair]
    for name in wanted:
        if name not in names:
            raise InputError(
                f"The correlation names {name!r}, which is not an input.{did_you_mean(name, names)}"
            )
    return [names.index(name) for name in wanted]


def linked_groups(matrix: Floats) -> list[list[int]]:
    """The sets of two or more variables that correlations connect."""
    is_linked, groups = (matrix != 0) | (matrix.T != 0), []
    left = is_linked.sum(axis=1) > 1
    while left.any():
        members = is_linked[left.argmax()]
        while (grown := is_linked[members].any(axis=0)).sum() > members.sum():
            members = grown
        groups.append(np.flatnonzero(members).tolist())
        left &= ~members
    return groups


def copula_roots(
    names: Sequence[str], laws: Sequence[Distribution], pearson: Floats
) -> tuple[Floats, Floats]:
    """Square roots of the correlations wanted, and of those that the normal scores need."""
    wanted = correlation_factor(pearson, names, "The correlation matrix")
    if all(isinstance(law, Normal) for law in laws):
        return wanted, wanted
    shapes = np.array([_standardised(name, law) for name, law in zip(names, laws, strict=True)])
    series = np.einsum("vs,ks->vk", shapes, _hermite_functions())
    first, second = np.nonzero(np.triu(pearson, 1))
    targets = pearson[first, second]
    # The extremes are reached when one variable rises, or falls, with the other.
    lowest, highest = (np.einsum("vs,ws->vw", shapes, shapes[:, ::way]) for way in (-1, 1))
    limits = np.where(targets > 0, highest[first, second], lowest[first, second])
    for k in np.flatnonzero(abs(targets) > abs(limits) + _SLACK)[:1]:
        i, j = first[k], second[k]
        raise InputError(
            f"A correlation of {targets[k]:g} between {names[i]} and {names[j]} is out of reach: "
            f"their distributions allow {lowest[i, j]:.3g} to {highest[i, j]:.3g}."
        )
    scores = np.eye(len(laws))
    scores[first, second] = scores[second, first] = _solve(
        series[first] * series[second], targets, limits
    )
    return wanted, correlation_factor(scores, names, "The copula that these distributions need")


def _standardised(name: str, law: Distribution) -> Floats:
    """The variable on the grid of scores, times the weights' roots, as a unit vector."""
    if not math.isfinite(law.sd):
        raise InputError(f"{name} has no finite variance, and so no correlation with anything.")
    scores, weights = score_grid()
    values = scores.copy()
    if not isinstance(law, Normal):
        law.from_scores(values)
    values = (values - (values * weights).sum()) * np.sqrt(weights)
    return values / norms(values)


@functools.cache
def _hermite_functions() -> Floats:
    """Orders 1 and up, orthonormal on the grid."""
    scores, weights = score_grid()
    rows = [np.sqrt(weights), scores * np.sqrt(weights)]
    for k in range(1, _ORDERS):
        rows.append((scores * rows[k] - math.sqrt(k) * rows[k - 1]) / math.sqrt(k + 1))
    return np.array(rows[1:])


def _solve(products: Floats, targets: Floats, limits: Floats) -> Floats:
    """By Mehler's formula, scores of correlation r give Σ aₖ·bₖ·rᵏ, which rises with r."""
    signs, orders = np.sign(targets), np.arange(1, _ORDERS + 1)
    terms = products * signs[:, None] ** (orders + 1)
    remainder = abs(limits) - terms.sum(axis=1)
    low, high = np.zeros(len(targets)), np.ones(len(targets))
    for _ in range(40):
        r = (low + high) / 2
        # The terms left out matter only for jumps, where they fall as k^(−3/2).
        depth = np.sqrt(-_ORDERS * np.log(r))
        share = np.exp(-depth * (math.sqrt(math.pi) + 0.64 * depth))
        is_over = (terms * r[:, None] ** orders).sum(axis=1) + remainder * share > abs(targets)
        low, high = np.where(is_over, low, r), np.where(is_over, r, high)
    return signs * high
