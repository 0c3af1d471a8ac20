import importlib
import itertools
import math
import multiprocessing
import os
import random
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
from command import as_json
from hypothesis import given, settings
from hypothesis import strategies as st
from long_runs import BOX, CALLS, INPUTS, TOOLS, X, bits, locked

import ulam
from ulam import InputError
from ulam.engine import parcels, worker
from ulam.engine.scheduler import Scheduler

HUBBLE = Path(__file__).parents[2] / "examples" / "hubble.csv"

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")


class Watched(Executor):
    """Passes tasks on, and notes the size of the job that each carries."""

    def __init__(self, executor):
        self.executor, self._max_workers, self.sizes = executor, executor._max_workers, []

    def submit(self, function, parcel, blocks, *rest):
        self.sizes.append(len(parcel.contents or b"") + len(blocks))
        return self.executor.submit(function, parcel, blocks, *rest)


@pytest.mark.parametrize("name", CALLS)
def test_threads_and_processes_give_the_same_bits(name, expected, pool):
    assert bits(CALLS[name](workers=5)) == expected(name)
    assert bits(CALLS[name](executor=pool)) == expected(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOLS)
def test_a_thread_pool_gives_the_same_bits(name, expected):
    with ThreadPoolExecutor(3) as threads:
        assert bits(CALLS[name](executor=threads)) == expected(name)


def every_tool(function, **options):
    """Short runs of a function of one number."""
    return [
        lambda: ulam.bootstrap(X, lambda x: function(x.mean()), n_resamples=400, **options),
        lambda: ulam.jackknife(X, lambda x: function(x.mean()), **options),
        lambda: ulam.integrate(lambda x: function(x[0]), BOX, n=2000, **options),
        lambda: ulam.propagate(lambda a, b: function(a) + b, INPUTS, n=2000, **options),
        lambda: ulam.sample(lambda x: -(function(x[0]) ** 2), [0.5], draws=600, **options),
    ]


@pytest.mark.parametrize("tool", range(5))
def test_most_calls_of_a_python_function_leave_the_process_in_several_tasks(tool, pool):
    def run(**options):
        calls = []
        every_tool(lambda x: calls.append(0) or float(x), compile=False, **options)[tool]()
        return len(calls)

    assert run(executor=(watched := Watched(pool))) < 0.1 * run()
    assert len(watched.sizes) >= 4


@pytest.fixture(scope="module")
def lone_worker():
    """Among several, chance decides which takes a copy, and so how many are sent."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.mark.parametrize("tool", range(5))
def test_data_travel_once_a_worker(tool, lone_worker):
    data, watched = np.zeros(10**5), Watched(lone_worker)
    every_tool(lambda x: float(x) + data[0], compile=False, executor=watched)[tool]()
    # A tool has at most two jobs.
    assert 1 <= sum(size > data.nbytes for size in watched.sizes) <= 2
    assert max(watched.sizes) < 1.2 * data.nbytes


def test_quick_blocks_go_in_batches_and_the_job_goes_once(lone_worker):
    data, watched = np.arange(10**5), Watched(lone_worker)
    scheduler, job = Scheduler(executor=watched), data.item
    for _ in range(3):
        found = scheduler.run(job, range(20_000), label="")
        assert list(found) == list(range(20_000))
    assert len(watched.sizes) < 100
    assert sum(size > data.nbytes for size in watched.sizes) == 1


class Forgetful(Executor):
    """Runs each task on whichever of several workers it is told, or on a new one."""

    def __init__(self, turns):
        self.turns, self.shelves = iter(turns), {}

    def submit(self, function, *arguments):
        worker._shelves[os.getpid()] = self.shelves.setdefault(next(self.turns, 0), worker._Shelf())
        (future := Future()).set_result(function(*arguments))
        del worker._shelves[os.getpid()]
        return future


@settings(max_examples=50)
@given(st.lists(st.integers(0, 9)), st.integers(0, 300), st.integers(1, 5))
def test_every_block_comes_back_in_order_whichever_workers_come_and_go(turns, count, workers):
    found = Scheduler(workers, executor=Forgetful(turns)).run(str, range(count), label="")
    assert list(found) == list(map(str, range(count)))


def test_a_large_cluster_is_kept_busy():
    barrier = threading.Barrier(100, timeout=20)

    class Cluster(ThreadPoolExecutor):
        """Its hundred workers start only once each has a task."""

        def submit(self, function, *arguments):
            return super().submit(lambda: (barrier.wait(), function(*arguments))[1])

    with Cluster(100) as cluster:
        found = Scheduler(100, executor=Watched(cluster)).run(abs, range(100), label="")
        assert list(found) == list(range(100))


MODEL = """
import functools, math, threading
SCALE = 1
def height(x):
    return scale() * math.cos(0 * x[0])
"""
SCALES = {
    "plain": "def scale(): return SCALE",
    "cached": "@functools.cache\ndef scale(): return SCALE",
    "locked": "LOCK = threading.Lock()\ndef scale():\n    with LOCK: return SCALE",
}


@pytest.mark.parametrize("kind", SCALES)
def test_workers_see_a_module_as_it_is_now(kind, pool, tmp_path, monkeypatch):
    (tmp_path / f"{kind}_model.py").write_text(MODEL + SCALES[kind])
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module(f"{kind}_model")
    model.SCALE = 3
    # Only for a lock need the workers be able to import it.
    with (
        ProcessPoolExecutor(1, pool._mp_context) if kind == "locked" else nullcontext(pool) as used
    ):
        for function in (model.height, lambda x: model.height(x)):
            assert ulam.integrate(function, BOX, n=500, executor=used).value == pytest.approx(3)


@pytest.mark.parametrize("kind", ["Generator", "RandomState", "Random", "global"])
def test_workers_do_not_repeat_one_noise(kind):
    held = {
        "Generator": np.random.default_rng(0),
        "RandomState": np.random.RandomState(0),
        "Random": random.Random(0),
    }.get(kind)

    class Forked(Forgetful):
        def submit(self, *task):
            state = np.random.get_state()  # noqa: NPY002
            future = super().submit(*task)
            np.random.set_state(state)  # noqa: NPY002
            return future

    result = ulam.propagate(
        lambda a: (held or np.random).random() + 0 * float(a),
        INPUTS,
        n=400,
        keep=True,
        executor=Forked(itertools.count()),
        workers=1000,
    )
    assert len(np.unique(result.draws)) == 400


def test_a_generator_that_the_function_only_copies_is_left_alone(pool):
    common = np.random.default_rng(0)
    call = partial(ulam.jackknife, X[:40], lambda x: math.fsum(x) * deepcopy(common).random())
    assert bits(call(executor=pool)) == bits(call())


class Awkward(Exception):
    """Pickle cannot rebuild it."""

    def __init__(self, what, where):
        super().__init__(f"{what} at {where}")


def test_the_users_exception_arrives_as_itself_and_spares_the_pool(pool):
    def fragile(x):
        if math.fabs(x[0]) > 0.99:
            raise Awkward("trouble", x[0])
        return 1.0

    def failure(**options):
        with pytest.raises(Awkward) as caught:
            ulam.integrate(fragile, BOX, n=5000, rng=1, **options)
        return caught.value.args, caught.value.__notes__

    assert failure(executor=pool) == failure()
    assert pool.submit(abs, -1).result() == 1


def test_a_failure_on_a_worker_alone_is_reported_with_its_traceback(pool):
    home = os.getpid()

    def homesick(x):
        return {home: float(x.mean())}[os.getpid()]

    with pytest.raises(InputError, match=r"(?s)A worker failed.*homesick.*KeyError"):
        ulam.bootstrap(X, homesick, executor=pool)


def test_what_cannot_be_sent_or_is_no_executor_is_refused(pool):
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent.*lock"):
        ulam.bootstrap(X, lambda x: lock and math.fsum(x), executor=pool)
    for wrong in (4, "tcp://127.0.0.1:1", ThreadPoolExecutor):
        with pytest.raises(InputError, match="executor must be"):
            ulam.bootstrap(X, executor=wrong)


def test_a_worker_with_another_version_does_no_work():
    reply = worker.run_blocks(parcels.Parcel.of(abs)._replace(version="0.0"), b"", True)
    assert "the caller 0.0" in reply.failure


@pytest.mark.slow
@pytest.mark.parametrize("name", TOOLS)
def test_a_cluster_gives_the_same_bits(name, expected, client):
    assert bits(CALLS[name](executor=client)) == expected(name)


@pytest.mark.slow
def test_a_workers_threads_take_turns_at_a_function_with_a_scratch_array(client):
    scratch = np.empty(1)

    def careless(x):
        scratch[0] = x[0]
        time.sleep(1e-5)
        return float(scratch[0])

    runs = (ulam.integrate(careless, BOX, n=4000, rng=1, executor=e) for e in (None, client))
    assert len(set(map(bits, runs))) == 1


@pytest.mark.slow
def test_a_closed_client_is_refused(client):
    (closed := type(client)(client.scheduler.address, set_as_default=False)).close()
    with pytest.raises(InputError, match="Check that it is running"):
        CALLS["integrate"](executor=closed)


@pytest.mark.slow
def test_large_data_reach_a_cluster_without_a_warning(client):
    data = np.random.default_rng(0).normal(size=2 * 10**6)
    runs = (ulam.bootstrap(data, n_resamples=64, rng=1, executor=e) for e in (None, client))
    assert len(set(map(bits, runs))) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["volume", *(n for n in CALLS if n.endswith("Python") and "fit" not in n)]
)
def test_a_cluster_that_loses_a_worker_gives_the_same_bits(name, expected, client, tmp_path):
    """A worker dies at the third task of the run, and a fresh one takes its place."""
    client.wait_for_workers(2, timeout=60)

    def fatal(function, *arguments):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), 9)
        return function(*arguments)

    class Unlucky:
        tasks, nthreads = 0, client.nthreads

        def get_executor(self, **options):
            self.executor = client.get_executor(**options)
            return self

        def submit(self, *task):
            self.tasks += 1
            return self.executor.submit(*(fatal, *task) if self.tasks == 3 else task)

    assert bits(CALLS[name](executor=Unlucky())) == expected(name)
    assert (tmp_path / "died").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ["integrate", "exp(-x*y)", "x=0:1", "y=0:2", "-n", "1e7"],
        ["estimate", HUBBLE, "mean(v)/mean(m)"],
        ["fit", HUBBLE, "log10(v) ~ a + b*m"],
    ],
)
def test_the_command_line_reaches_a_scheduler(words, client, tmp_path):
    words = [*words, "--seed", "1"]
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert as_json(
        *words, "--scheduler", client.scheduler.address, "--checkpoint", tmp_path / "run"
    ) == as_json(*words)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before


def test_other_kinds_of_function_and_data_give_the_same_bits(pool):
    frame = pd.DataFrame({"x": X, "kind": list("abc") * 50})
    fit = ulam.fit(
        lambda x, a, k: a * np.array([math.exp(-k * t) for t in x]),
        X[:20],
        np.exp(-X[:20]) + X[20:40] / 99,
        p0=[1, 1],
    )
    laws = {
        "a": scipy.stats.weibull_min(2),
        "b": ulam.FromQuantiles(lambda u: math.sqrt(u)),
        ("c", "d"): ulam.MultivariateNormal([0, 1], [[2, 1], [1, 2]]),
        ("m",): ulam.bootstrap(X, rng=1),
    }
    calls = [
        partial(ulam.bootstrap, frame, lambda t: t.groupby("kind").x.max(), n_resamples=20),
        partial(
            ulam.bootstrap, frame, "median(x)/mean(x)", clusters=np.arange(150) // 4, n_resamples=99
        ),
        partial(ulam.integrate, lambda x: np.interp(x[0], [0, 1], [2, 5]), BOX, vectorized=True),
        partial(ulam.integrate, lambda x: scipy.special.j1(x[0]), [(0, 1), (0, lambda x: x)]),
        partial(ulam.propagate, lambda a, b, c, d, m: math.hypot(a, b, c, d, m), laws, n=9000),
        partial(ulam.integrate, locked, BOX, n=999),
        partial(fit.bootstrap, 200),
    ]
    for call in calls:
        assert bits(call(rng=1, executor=pool)) == bits(call(rng=1))
    assert bits(fit.jackknife(executor=pool)) == bits(fit.jackknife())


@pytest.mark.parametrize("tool", ["integrate", "propagate"])
def test_the_enlarged_blocks_of_a_long_job_change_only_rounding(tool, monkeypatch, pool):
    call = partial(CALLS[tool], **{"keep": False} if tool == "propagate" else {})
    usual = call()
    monkeypatch.setattr("ulam.engine.scheduler._ENOUGH_BLOCKS", 2)
    enlarged = call()
    assert enlarged.n == usual.n
    assert enlarged.values == pytest.approx(usual.values, rel=1e-12)
    assert enlarged.errors == pytest.approx(usual.errors, rel=1e-6)
    assert bits(call(executor=pool)) == bits(enlarged)
