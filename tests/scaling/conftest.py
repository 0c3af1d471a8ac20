import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from long_runs import CALLS, bits


@pytest.fixture(scope="session")
def expected():
    """The bits of a call on one thread."""
    return functools.cache(lambda name: bits(CALLS[name](workers=1)))


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
