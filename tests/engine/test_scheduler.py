import signal
import subprocess
import sys
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ulam
from ulam import InputError
from ulam.engine.scheduler import Scheduler, split
from ulam.functions.tiles import _Bridge


def run(job, blocks, workers, **options):
    return list(Scheduler(workers).run(job, blocks, label="Work", **options))


@given(st.integers(0, 5000), st.integers(1, 700), st.sampled_from([1, 8]))
def test_blocks_cover_the_job_once(count, largest, multiple):
    blocks = split(count, largest, multiple)
    assert [item for block in blocks for item in block] == list(range(count))
    assert all(block.start % multiple == 0 and len(block) < largest + multiple for block in blocks)


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_summaries_come_in_block_order(workers):
    def uneven(block):
        time.sleep(0.002 * (block % 3 == 0))
        return block

    assert run(uneven, range(60), workers) == list(range(60))


def test_workers_run_at_once():
    barrier = threading.Barrier(3, timeout=20)
    assert sorted(run(lambda _: barrier.wait(), range(3), 3)) == [0, 1, 2]


@pytest.mark.parametrize("workers", [1, 2, 7])
def test_the_lowest_failing_block_raises_and_the_rest_never_start(workers):
    started = []

    def failing(block):
        started.append(block)
        time.sleep(0.02 * (block == 3))
        if block >= 3:
            raise KeyError(block)

    with pytest.raises(KeyError, match="3"):
        run(failing, range(1000), workers)
    assert len(started) < 50


def test_users_code_stays_on_the_calling_thread():
    threads = run(lambda _: threading.get_ident(), range(20), 4, threads_help=False)
    assert set(threads) == {threading.get_ident()}


def test_runs_nest():
    assert run(lambda k: sum(run(abs, range(k), 2)), range(6), 2) == [0, 0, 1, 3, 6, 10]


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (None, False), (False, False)])
def test_progress_goes_to_standard_error_and_unasked_only_to_a_terminal(capsys, progress, shown):
    list(Scheduler(1, progress).run(abs, range(5), label="Counting"))
    output = capsys.readouterr()
    assert ("Counting" in output.err, output.out) == (shown, "")


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2"])
def test_bad_worker_counts_are_refused(workers):
    with pytest.raises(InputError, match="workers"):
        Scheduler(workers)


LONG_RUN = """
import signal, numpy as np, ulam
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
x = np.linspace(0, 9, 20_000)
y = np.exp(-x) + np.sin(1e4 * x * x) / 9
fit = ulam.fit("a*exp(-k*x)", x, y, p0=[1, 1], compile={compile})
fit.bootstrap(200)
print("running", flush=True)
fit.bootstrap(10**7)
"""


@pytest.mark.slow
@pytest.mark.parametrize("compile", [True, False])
def test_ctrl_c_is_prompt(compile):
    command = [sys.executable, "-c", LONG_RUN.format(compile=compile)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        try:
            _, errors = process.communicate(timeout=3)
        finally:
            process.kill()
    assert errors.splitlines()[-1] == b"KeyboardInterrupt"


def test_an_interruption_between_calls_of_the_users_function_is_not_lost():
    def interrupt(frame, event, _):
        """Where Python raises a signal that arrived while a kernel ran."""
        if event == "call" and frame.f_code is _Bridge.__call__.__code__:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            ulam.integrate(lambda x: x[0], [(0, 1)], n=1000, compile=False)
    finally:
        sys.setprofile(None)
