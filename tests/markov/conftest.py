import numpy as np
import pytest
from scipy import sparse

from ulam import MarkovChain


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def build(request):
    """Makes a chain by rows, once from a dense matrix and once from a sparse one."""

    def chain(matrix, **options):
        matrix = matrix.toarray() if sparse.issparse(matrix) else np.array(matrix, float)
        return MarkovChain(request.param(matrix), orientation="rows", **options)

    return chain


@pytest.fixture(scope="session")
def walk():
    def matrix(size, up=0.5):
        """Steps of ±1 that hold at the ends. `up` may differ from state to state."""
        up, holds = np.broadcast_to(up, size), np.zeros(size)
        holds[[0, -1]] = 1 - up[0], up[-1]
        return sparse.diags_array([1 - up[1:], holds, up[:-1]], offsets=[-1, 0, 1], format="csr")

    return matrix


@pytest.fixture(scope="session")
def circulation():
    def matrix(law, cycles):
        """An irreversible chain with this stationary law, since flows round cycles balance."""
        size = len(law)
        sources, targets = (
            np.concatenate([np.roll(c, k, 1).ravel() for c in cycles]) for k in (0, 1)
        )
        flows = np.concatenate([np.repeat(law[c].min(axis=1), c.shape[1]) for c in cycles])
        moves = sparse.csr_array((flows / law[sources], (sources, targets)), (size, size))
        moves /= 1.5 * moves.sum(axis=1).max()
        return moves + sparse.diags_array(1 - moves.sum(axis=1))

    return matrix
