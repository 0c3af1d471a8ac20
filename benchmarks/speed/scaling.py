"""What Dask workers gain, what a checkpoint costs, and what each block costs the caller."""

import contextlib
import functools
import math
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import ulam
from benchmarks.speed.races import Limit, show
from ulam.engine.journal import Step

DATA = np.random.default_rng(1).gamma(3, size=10_000)
INPUTS = {"F": "5 +- 0.5", "p": "1 +- 0.05"}


def slow_density(x):
    """A tenth of a millisecond of plain Python."""
    return -math.fsum(x * x) / 2 + 0 * math.fsum(map(math.sqrt, range(3000)))


# Each does an amount of work in proportion to `size`.
JOBS = {
    "bootstrap": lambda size, **how: ulam.bootstrap(DATA, n_resamples=int(size * 1e5), **how),
    "integral": lambda size, **how: ulam.integrate(
        "exp(-x*y*z)", [(0, 1)] * 3, n=int(size * 1e8), method="plain", **how
    ),
    "propagation": lambda size, **how: ulam.propagate("F/p^2", INPUTS, n=int(size * 1e8), **how),
    "Python integrand": lambda size, **how: ulam.integrate(
        slow_density, [(0, 1)] * 3, n=int(size * 1e4), method="plain", **how
    ),
    "Python density": lambda size, **how: ulam.sample(
        slow_density, np.zeros(3), draws=int(size * 2500), **how
    ),
}


def timed(job, size, **how):
    start = time.perf_counter()
    job(size, rng=1, **how)
    return time.perf_counter() - start


def lasting(job, seconds):
    """The job, at the size that takes about so long on one thread."""
    timed(job, 0.1, workers=1)
    return functools.partial(timed, job, 0.5 * seconds / timed(job, 0.5, workers=1))


@contextlib.contextmanager
def cluster(workers, job):
    """A client whose workers have loaded the job's code."""
    from distributed import Client, LocalCluster

    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=options,
    )
    with local, Client(local) as client:
        timed(job, 0.3, executor=client)
        yield client


def two_workers(job):
    run, times = lasting(job, 10), []
    for workers in (1, 2):
        with cluster(workers, job) as client:
            times.append(run(executor=client))
    return times[0] / times[1]


def checkpoint_cost(job):
    run = lasting(job, 5)
    with tempfile.TemporaryDirectory() as folder:
        first, second = (Path(folder, name) for name in "ab")
        times = [run(workers=1, checkpoint=path) for path in (None, first, second, None)]
    return min(times[1:3]) / min(times[::3]) - 1


class BlockCost:
    """The caller merges every block, so it can serve no more workers than the ratio of the two."""

    def __init__(self, name):
        self.name, self.job = f"cost of a block, {name}", JOBS[name]

    def measure(self):
        run, blocks, advance = lasting(self.job, 10), 0, Step.advance

        def counted(*arguments):
            nonlocal blocks
            blocks += 1
            advance(*arguments)

        work = run(workers=1)
        with cluster(2, self.job) as client, mock.patch.object(Step, "advance", counted):
            start = time.thread_time()
            run(executor=client)
            caller = time.thread_time() - start
        found = f"{show(work / blocks)} of work and {show(caller / blocks)} in the caller"
        return f"{found}: {work / caller:.0f} workers", "", True


def rows():
    for name in ("bootstrap", "integral", "propagation", "Python density"):
        job = JOBS[name]
        gain, cost = (functools.partial(figure, job) for figure in (two_workers, checkpoint_cost))
        yield Limit(f"two Dask workers against one, {name}", gain, 1.7, "{:.2f}×".format, True)
        yield Limit(f"cost of a checkpoint, {name}", cost, 0.03, "{:.1%}".format)
    yield from map(BlockCost, ("bootstrap", "integral", "propagation", "Python integrand"))
