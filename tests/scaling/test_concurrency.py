import math
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from long_runs import BOX, CALLS, INPUTS, X, bits, bits_of
from numba.core.compiler_lock import global_compiler_lock

import ulam
from ulam.engine import linalg

TOOLS = ["bootstrap", "jackknife, Python", "integrate", "propagate", "sample"]

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*fork:DeprecationWarning", "ignore::ulam.UnreliableResultWarning"
)
forks = pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")


def test_calls_from_several_threads_at_once(expected):
    names = [*TOOLS, "integrate, Python", "sample, Python"] * 2
    wanted = list(map(expected, names))
    with ThreadPoolExecutor(len(names)) as threads:
        assert list(threads.map(bits_of, names)) == wanted


def test_threads_share_one_pool_each_with_a_checkpoint(expected, pool, tmp_path):
    def run(name):
        return bits(CALLS[name](executor=pool, checkpoint=tmp_path / name))

    names = [*TOOLS, "propagate, Python"]
    wanted = list(map(expected, names))
    with ThreadPoolExecutor(len(names)) as threads:
        assert list(threads.map(run, names)) == wanted


def in_fork(function):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    (child := context.Process(target=lambda: theirs.send(function()))).start()
    try:
        assert ours.poll(60)
        return ours.recv()
    finally:
        child.kill()
        child.join()


@forks
def test_calls_from_a_process_forked_after_threads_have_run(expected):
    CALLS["integrate"](workers=3)
    wanted = list(map(expected, TOOLS))
    assert in_fork(lambda: list(map(bits_of, TOOLS))) == wanted


@forks
@pytest.mark.parametrize("lock", [linalg._limit_lock, global_compiler_lock])
def test_a_fork_while_another_thread_compiles_or_factorises(lock):
    taken = threading.Event()

    def hold():
        with lock:
            taken.set()
            time.sleep(0.1)

    def work():
        ulam.integrate("x*x*x - y*x*y + z*y*z", BOX, n=10**5)
        return linalg.product(np.ones((50, 50)), np.ones(50))[0]

    (other := threading.Thread(target=hold)).start()
    taken.wait()
    assert in_fork(work) == 50
    other.join()


def test_calls_from_a_spawned_process(expected, pool):
    assert list(pool.map(bits_of, TOOLS)) == list(map(expected, TOOLS))


@pytest.mark.parametrize("uses_pool", [False, True])
def test_calls_from_inside_the_users_function(uses_pool, pool, tmp_path):
    def inner(scale):
        options = {"rng": 1, "workers": 2}
        return scale * math.fsum(
            [
                ulam.integrate("x", BOX, n=2**17, method="sobol", **options).value,
                ulam.propagate("c", INPUTS, n=30_000, **options).value,
                ulam.bootstrap(X, n_resamples=99, **options).value / X.mean(),
            ]
        )

    options = {"rng": 1, "compile": False, "executor": pool if uses_pool else None}
    runs = [
        lambda f, path: ulam.integrate(lambda x: f(x[0]), BOX, n=24, checkpoint=path, **options),
        lambda f, path: ulam.propagate(lambda a: f(a), INPUTS, n=24, checkpoint=path, **options),
        lambda f, path: ulam.jackknife(
            X[:12],
            lambda x: f(x.mean()),
            checkpoint=path,
            compile=False,
            executor=options["executor"],
        ),
    ]
    factor = inner(1.0)
    assert factor == pytest.approx(2, abs=0.01)
    for k, run in enumerate(runs):
        assert bits(run(inner, tmp_path / str(k))) == bits(run(lambda x: x * factor, None))


def test_the_users_function_may_wait_for_calls_in_threads_of_its_own():
    threads = ThreadPoolExecutor(1)

    def statistic(x):
        inner = threads.submit(ulam.jackknife, np.asarray(x, float), "mean")
        return inner.result(timeout=5).value

    try:
        assert ulam.jackknife(X[:12], statistic).value == pytest.approx(X[:12].mean())
    finally:
        threads.shutdown(wait=False)
