import dataclasses
import errno
import functools
import itertools
import math
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from long_runs import BOX, CALLS, INPUTS, X, bits, trimmed

import ulam
from ulam import InputError
from ulam.engine import archive, checkpoint, journal
from ulam.engine.journal import Step

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

FIXTURES = Path(__file__).parent.parent / "fixtures" / "checkpoints"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ulam"


@pytest.fixture
def advances(monkeypatch):
    """Counts the pieces of work done, and sends Ctrl-C just as the one in `stop` is finished."""
    advance = Step.advance

    def counted(step, *arguments):
        if step.journal is not None:
            counted.count += 1
            if counted.count == counted.stop:
                raise KeyboardInterrupt
        advance(step, *arguments)

    def interrupt(call, stop, **options):
        counted.count, counted.stop = 0, stop
        with pytest.raises(KeyboardInterrupt):
            call(**options)
        counted.count, counted.stop = 0, None

    counted.count, counted.stop, counted.interrupt = 0, None, interrupt
    monkeypatch.setattr(Step, "advance", counted)
    return counted


def codes(result):
    return [problem.code for problem in result.problems]


@pytest.mark.parametrize("name", CALLS)
def test_an_interrupted_run_goes_on_to_the_same_bits(name, expected, path, advances):
    call = functools.partial(CALLS[name], checkpoint=path)
    assert bits(call()) == expected(name)
    total, advances.count = advances.count, 0
    assert bits(call()) == bits(ulam.load(path)) == expected(name)
    assert advances.count == 0

    path.unlink()
    advances.interrupt(call, total // 3 + 1)
    advances.interrupt(call, total // 3 + 1)
    assert bits(call(**{} if "jackknife" in name else {"rng": None})) == expected(name)
    assert advances.count <= total // 2 + 2
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["bootstrap, Python", "propagate, Python", "sample, Python"])
def test_a_run_may_go_on_with_other_workers(name, expected, path, advances, pool):
    advances.interrupt(CALLS[name], 12, checkpoint=path, executor=pool)
    assert bits(CALLS[name](checkpoint=path)) == expected(name)


UNFINISHED = {
    "bootstrap": (CALLS["bootstrap, Python"], 50),
    "jackknife": (CALLS["jackknife, strata"], 90),
    "integrate": (functools.partial(CALLS["integrate, Python"], method="sobol"), 12),
    "volume": (functools.partial(CALLS["volume"], rtol=None, n=10**7), 4),
    "propagate": (CALLS["propagate, Python"], 9),
    "sample": (functools.partial(CALLS["sample, Python"], draws=10**4), None),
}


def unfinished(tool, path, advances):
    call, stop = UNFINISHED[tool]
    if stop is None:  # The second round of draws, after however long a warm-up.
        call(checkpoint=path, draws=8)
        stop = advances.count + 1
        path.unlink()
    advances.interrupt(call, stop, checkpoint=path)
    return call


@pytest.fixture
def short_rounds(monkeypatch):
    monkeypatch.setattr("ulam.mcmc.chains._SECONDS_A_LONG_ROUND", 0)


@pytest.mark.usefixtures("short_rounds")
@pytest.mark.parametrize("tool", UNFINISHED)
def test_a_checkpoint_opens_as_the_partial_result(tool, path, advances):
    whole = unfinished(tool, path, advances)()
    part = ulam.load(path)
    assert type(part) is type(whole)
    assert "partial" in codes(part)
    assert "partial result" in str(part)
    assert part.method != whole.method
    for mine, final in zip(part, whole, strict=True):
        assert abs(mine.value - final.value) <= 4 * (mine.mc_error or 0)
        if tool in ("integrate", "volume"):
            assert mine.error > final.error
        else:
            assert mine.error == pytest.approx(final.error, rel=0.3)
            assert tool == "jackknife" or mine.mc_error > final.mc_error


@pytest.mark.parametrize("tool", UNFINISHED)
def test_the_checkpoints_of_the_first_release_open(tool):
    part = ulam.load(FIXTURES / f"{tool}.ulam")
    assert "partial" in codes(part)
    low, high = part[0].interval(0.9999)
    assert (
        low
        < {"integrate": 0.0220, "volume": math.pi / 6, "propagate": 2.58, "sample": 0}.get(
            tool, trimmed(X)
        )
        < high
    )


def test_a_partial_jackknife_of_sorted_data_is_fair(path, advances):
    data = np.sort(np.random.default_rng(2).normal(size=2000))
    call = functools.partial(ulam.jackknife, data, np.mean, compile=False, checkpoint=path)
    advances.interrupt(call, 101)
    # The error of a deviation from 400 normal values is 3.5%.
    assert ulam.load(path).error == pytest.approx(data.std(ddof=1) / math.sqrt(2000), rel=0.14)


def test_a_checkpoint_from_before_any_result_says_so(path, advances):
    advances.interrupt(CALLS["sample, Python"], 3, checkpoint=path)
    with pytest.raises(InputError, match="no result yet"):
        ulam.load(path)


def capped(limit, table=(0.0,)):
    """No few calls would tell one limit from another."""
    return lambda x: min(math.fabs(x[0]), limit) + table[int(x[0] > 0.9999) - 1]


class Capped:
    def __init__(self, limit):
        self.limit, self.calls = limit, 0

    def height(self, x):
        self.calls += 1
        return min(math.fabs(x[0]), self.limit)


def integral(function="x*y", limits=BOX, **options):
    return functools.partial(ulam.integrate, function, limits, **{"n": 999, "rng": 1} | options)


def bootstrap(data=X, statistic="mean", **options):
    return functools.partial(ulam.bootstrap, data, statistic, **{"n_resamples": 99} | options)


def propagation(function="a*b", n=999, **inputs):
    return functools.partial(ulam.propagate, function, INPUTS | inputs, n=n)


def samples(density="-x^2", start=(0.0,), draws=200, **options):
    return functools.partial(ulam.sample, density, start, draws=draws, **options)


def frame(last):
    return pd.DataFrame({"x": X, "kind": ["a", "b"] * 74 + ["a", last]})


def by_kind(table):
    return table.groupby("kind").size().size + 0.0 * table.x.mean()


OTHERS = {
    "the tool": (integral(), bootstrap()),
    "seed 1": (integral(), integral(rng=2)),
    r"n \(it was 999": (integral(), integral(n=1000)),
    "method": (integral(), integral(method="plain")),
    "the limits": (integral(), integral(limits=[(0, 1), (0, 1), (0, 2)])),
    "the integrand": (integral(), integral("x*z")),
    "in the integrand": (integral("k*x", args={"k": 1}), integral("k*x", args={"k": 2})),
    "differs in the integrand": (
        integral(lambda x: min(math.fabs(x[0]), 0.9999)),
        integral(lambda x: min(math.fabs(x[0]), 0.9998)),
    ),
    r"variable 'limit' of the integrand \(it was 0.9999": (
        integral(capped(0.9999)),
        integral(capped(0.9998)),
    ),
    "'limit' of": (integral(Capped(0.9999).height), integral(Capped(0.9998).height)),
    "'table' of": (integral(capped(1, np.zeros(2))), integral(capped(1, np.array([1.0, 0])))),
    "the data": (bootstrap(), bootstrap(np.append(X[:-1], np.nextafter(X[-1], 0)))),
    "the statistic": (bootstrap(), bootstrap(statistic="std")),
    "in the statistic": (bootstrap(frame("a"), by_kind), bootstrap(frame("b"), by_kind)),
    "clusters": (bootstrap(), bootstrap(clusters=np.arange(150) // 3)),
    "n_resamples": (bootstrap(), bootstrap(n_resamples=100)),
    "the inputs": (propagation(), propagation(a="2 +- 0.11")),
    "the function": (propagation(), propagation("a/b")),
    "the log-density": (samples(), samples("-x^4")),
    "the start": (samples(), samples(start=[1.0])),
    "the bounds": (samples(), samples(bounds=[(-50, 50)])),
    "draws": (samples(), samples(draws=202)),
}


@pytest.mark.parametrize("difference", OTHERS)
def test_another_runs_checkpoint_is_refused_and_kept(difference, path):
    first, other = OTHERS[difference]
    result, contents = first(checkpoint=path), path.read_bytes()
    with pytest.raises(InputError, match=difference):
        other(checkpoint=path)
    assert path.read_bytes() == contents
    assert bits(first(checkpoint=path)) == bits(result)


def test_data_that_a_function_reads_from_a_file_are_noticed(path, tmp_path):
    (source := tmp_path / "scale").write_text("1")
    call = integral(lambda x: float(source.read_text()) * math.sin(x[0]), n=200, checkpoint=path)
    call()
    source.write_text("2")
    with pytest.raises(InputError, match="the values of the integrand"):
        call()


def test_a_functions_counters_caches_and_scratch_are_not_taken_for_data(path):
    state, cache, scratch, highest = {"calls": 0, "scale": 2.0}, {}, np.empty(3), [0.0]

    def busy(x):
        state["calls"] += 1
        if state["calls"] == 3000:
            raise KeyboardInterrupt
        scratch[:], highest[0] = x, max(highest[0], x[0])
        return state["scale"] * cache.setdefault(x[0], math.sin(scratch[0]))

    call = integral(busy, n=4000, method="plain", compile=False)
    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=path)
    resumed = call(checkpoint=path)
    assert state["calls"] < 4400
    assert bits(resumed) == bits(call())
    state["scale"] = 3.0
    with pytest.raises(InputError, match="scale"):
        call(checkpoint=path)


def test_a_run_that_gave_up_its_graph_on_the_way_is_resumed_and_guarded(path, advances):
    def with_rare_branch(height):
        def function(x):
            if x[0] > 0.9995:
                assert isinstance(x[0], float)
                return height
            return x[1]

        return integral(function, n=60_000, method="plain")

    whole = with_rare_branch(2.0)()
    assert "plain Python" in whole.notes[0]
    advances.interrupt(with_rare_branch(2.0), 9, checkpoint=path)
    with pytest.raises(InputError, match="'height'"):
        with_rare_branch(3.0)(checkpoint=path)
    assert bits(with_rare_branch(2.0)(checkpoint=path)) == bits(whole)


def test_a_function_that_changes_directory_does_not_move_the_checkpoint(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    (scratch := path.with_name("scratch")).mkdir()
    calls = itertools.count()

    def wandering(x):
        if next(calls) == 500:
            os.chdir(scratch)
        return math.sin(x[0])

    result = integral(wandering)(checkpoint=path.name)
    assert (ulam.load(path).value, list(scratch.iterdir())) == (result.value, [])


def test_a_noisy_function_is_resumed_without_repeating_its_noise(path, advances):
    def call(**options):
        noise = np.random.default_rng(0)
        return propagation(lambda a: 0 * a + noise.normal(), n=2000)(keep=True, **options)

    advances.interrupt(call, 70, checkpoint=path)
    assert len(np.unique(call(checkpoint=path).draws)) == 2000
    assert advances.count < 70


def test_a_checkpoint_holds_none_of_a_functions_text(path):
    password = "swordfish"
    integral(lambda x: math.sin(x[0]) * len(password))(checkpoint=path)
    assert password not in repr(archive.read(path, "resume"))


@pytest.mark.parametrize("kind", ["text", "empty", "result", "cut", "folder"])
def test_a_file_that_is_no_checkpoint_is_refused_and_kept(kind, path):
    integral()(checkpoint=path).save(saved := path.with_name("saved"))
    contents = {"text": b"x,y\n1,2\n", "result": saved.read_bytes(), "cut": path.read_bytes()[:-9]}
    path.write_bytes(contents.get(kind, b""))
    with pytest.raises(InputError, match="left as it is"):
        integral()(checkpoint=path.parent if kind == "folder" else path)
    assert path.read_bytes() == contents.get(kind, b"")


def test_another_version_opens_a_checkpoint_but_does_not_resume_it(path, monkeypatch):
    result = integral()(checkpoint=path)
    monkeypatch.setattr(checkpoint, "__version__", "99")
    with pytest.raises(InputError, match=f"checkpoint of Ulam {ulam.__version__}, and this is 99"):
        integral()(checkpoint=path)
    assert ulam.load(path).value == result.value


def test_a_path_that_cannot_be_written_is_refused_before_any_work(tmp_path, advances):
    for wrong, cause in [(tmp_path / "no" / "run", "Create its folder"), (3, "name of a file")]:
        with pytest.raises(InputError, match=cause):
            integral()(checkpoint=wrong)
    assert advances.count == 0


def test_a_second_run_cannot_take_a_checkpoint_that_is_in_use(path):
    inside, leave = threading.Event(), threading.Event()

    def waiting(x):
        if path.with_name(".run.ulam.lock").exists():
            inside.set()
            leave.wait(30)
        return math.sin(x[0])

    call = integral(waiting, checkpoint=path)
    (first := threading.Thread(target=call)).start()
    assert inside.wait(30)
    try:
        with pytest.raises(InputError, match="Another run is using"):
            integral(checkpoint=path)()
    finally:
        leave.set()
        first.join()
    assert not ulam.load(path).problems


@pytest.fixture
def saving_always(monkeypatch):
    monkeypatch.setattr(journal, "SHORTEST_WAIT", 0)
    monkeypatch.setattr(journal, "_LONGEST_WAIT", 0)
    monkeypatch.setattr(journal, "WORK_PER_SAVE", 0)


@pytest.mark.usefixtures("saving_always")
@pytest.mark.parametrize("name", ["bootstrap", "propagate"])
def test_a_full_disk_stops_the_run_and_loses_nothing(name, expected, path, monkeypatch):
    room = iter(range(3))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space.*is whole"):  # noqa: PT012
        patch.setattr(os, "fsync", fsync)
        CALLS[name](checkpoint=path)
    monkeypatch.undo()
    assert list(path.parent.iterdir()) == [path]
    assert "partial" in codes(ulam.load(path))
    assert bits(CALLS[name](checkpoint=path)) == expected(name)


@pytest.mark.parametrize("call", [integral("x*y", method="plain"), propagation()])
def test_a_checkpoint_does_not_grow_with_the_run(call, tmp_path):
    for n in (10**6, 2 * 10**7):
        call(n=n, checkpoint=tmp_path / str(n))
    short, long = sorted(tmp_path.iterdir(), key=lambda file: int(file.name))
    assert long.stat().st_size < 1.1 * short.stat().st_size


def test_saves_take_a_hundredth_of_the_time_however_slow_they_are(monkeypatch):
    clock = dataclasses.make_dataclass("Clock", ["now", "saving"])(0.0, 0.0)

    def write(*_):
        clock.now, clock.saving = clock.now + 5, clock.saving + 5

    monkeypatch.setattr(journal.time, "monotonic", lambda: clock.now)
    journal.Journal([], write).begin(step := Step("work", (0, None)))
    for _ in range(10**5):
        clock.now += 1
        step.advance(None)
    assert 0.005 < clock.saving / clock.now < 0.011
