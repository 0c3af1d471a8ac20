"""Many steps of a large, slowly mixing chain at once (van den Eshof & Hochbruck 2006).

Only eigenvalues near 1 survive t steps. They dominate R = (I + γ(I − P))⁻¹ for γ near t/10, so a
few dozen Arnoldi vectors of R hold the answer, however large t is. The eigenvalues must be real
and non-negative: R is blind to modes that rotate.
"""

import numpy as np

from ulam.arrays import Floats
from ulam.markov.matrices import Matrix
from ulam.markov.ordering import QUICK_WORK
from ulam.markov.systems import Excursion
from ulam.markov.wide import narrow

_MOST_VECTORS = 64
_CHECK_EVERY = 4
_TOLERANCE = 1e-10


def leap(matrix: Matrix, law: Floats, steps: int) -> Floats | None:
    """The law after `steps`, or None where this method is too costly or does not settle."""
    gamma = max(steps, 1) / 10
    excursion = Excursion(matrix, np.full(len(law), 1 / gamma))
    if excursion.plan.work > QUICK_WORK:
        return None

    def resolvent(vector: Floats) -> Floats:
        """Elimination takes non-negative numbers, so the two signs go separately."""
        up, down = (narrow(excursion.visits(np.maximum(s * vector, 0))) for s in (1, -1))
        return (up - down) / gamma

    basis, hessenberg = np.empty((_MOST_VECTORS + 1, len(law))), np.zeros((_MOST_VECTORS + 1,) * 2)
    length, previous = np.linalg.norm(law), np.zeros(len(law))
    basis[0] = law / length
    for count in range(1, _MOST_VECTORS + 1):
        known, vector = basis[:count], resolvent(basis[count - 1])
        for _ in range(2):  # One pass of Gram-Schmidt is not orthogonal enough.
            overlaps = known @ vector
            hessenberg[:count, count - 1] += overlaps
            vector -= overlaps @ known
        hessenberg[count, count - 1] = rest = np.linalg.norm(vector)
        is_complete = rest < 1e-15
        if is_complete or count % _CHECK_EVERY == 0:
            with np.errstate(all="ignore"):  # Early attempts can overflow, and fail the test.
                found = length * _powered(hessenberg[:count, :count], gamma, steps) @ known
                change = 0 if is_complete else np.abs(found - previous).sum()
                if change + abs(np.abs(found).sum() - 1) < _TOLERANCE:
                    return np.abs(found) / np.abs(found).sum()
            previous = found
        if is_complete:
            break
        basis[count] = vector / rest
    return None


def _powered(hessenberg: Floats, gamma: float, steps: int) -> Floats:
    """The first column of Pᵗ in the Arnoldi basis."""
    values, vectors = np.linalg.eig(hessenberg)
    shifts = (1 - 1 / values.astype(complex)) / gamma
    # NumPy's complex log1p loses the digits of small arguments.
    logs = np.log1p(2 * shifts.real + np.abs(shifts) ** 2) / 2 + 1j * np.angle(1 + shifts)
    # Rounding scatters the fastest modes to either side of zero.
    powers = np.where(np.abs(values) < 1e-4, 0, np.exp(steps * logs))
    return (vectors @ (powers * np.linalg.solve(vectors, np.eye(len(values))[0]))).real
