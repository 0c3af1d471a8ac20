"""Each limit in docs/limits.md is refused at once, on a machine of 4 GB."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import ulam
from ulam import MarkovChain
from ulam.engine import archive, memory
from ulam.functions.formula import Formula
from ulam.functions.graph import Untraceable
from ulam.functions.interpreter import evaluate
from ulam.functions.tracer import trace

X = np.arange(1.0, 21.0) ** 1.1
UNIT = {"x": (0, 1)}
NORMAL = {"x": "0 +- 1"}
ROWS = {"orientation": "rows"}
SUM = "+".join(f"a{k}" for k in range(300))
WEATHER = MarkovChain([[0.6, 0.4], [0.5, 0.5]])


def star(size):
    """One state leads to all, and they lead back to it."""
    others, hub = np.arange(1, size), np.zeros(size - 1, int)
    places = np.append(hub, others), np.append(others, hub)
    return MarkovChain(sparse.csr_array((np.ones(2 * size - 2), places)), **ROWS, normalize=True)


def walk(**options):
    return ulam.metropolis(lambda state: 0.0, 0, lambda state, generator: state, **options)


def observers(count):
    return {f"o{k}": float for k in range(count)}


def load_too_much():
    if not (path := Path("large.ulam")).exists():
        archive.write(path, padding=" " * 2 * 10**7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "capacity", lambda: 5 * 10**8)
        ulam.load(path)


CASES = [
    ("A formula's length", "100,000", lambda: Formula("x" * 100_001)),
    ("A formula's brackets", "150 deep", lambda: Formula("(" * 151 + "x" + ")" * 151)),
    ("A formula's operations", "2,500 deep", lambda: Formula("x" + "+x" * 2501)),
    ("A formula's operations", "2,500 deep", lambda: Formula("x" + "+x" * 49_000)),
    ("A distribution as text", "100,000", lambda: ulam.draw("1" * 100_001, 1)),
    ("A distribution as text", "operator", lambda: ulam.draw("1" * 99_999 + "x", 1)),
    ("`fit`: parameters", "1000", lambda: ulam.fit("+".join(f"a{k}" for k in range(1001)), X, X)),
    ("`bootstrap`: resamples", "100,000,000", lambda: ulam.bootstrap(X, n_resamples=10**8 + 1)),
    ("`integrate`, `volume`: variables", "1000", lambda: ulam.integrate(np.sum, [(0, 1)] * 1001)),
    (
        "`integrate`, `volume`: points",
        "1,000,000,000,000",
        lambda: ulam.volume("x<1", UNIT, n=2e12),
    ),
    (
        "`propagate`: inputs",
        "2000",
        lambda: ulam.propagate("x0", {f"x{k}": 1 for k in range(2001)}),
    ),
    ("`propagate`: outputs", "256", lambda: ulam.propagate([f"x+{k}" for k in range(257)], NORMAL)),
    ("`propagate`: draws", "limit", lambda: ulam.propagate("x", NORMAL, n=2e13)),
    ("`propagate`: draws", "memory", lambda: ulam.propagate("x", NORMAL, n=1e9, keep=True)),
    ("`propagate`: digits", "at most 8", lambda: ulam.propagate("x", NORMAL, digits=9)),
    ("`draw`: size", "32", lambda: ulam.draw("0 +- 1", range(10**10))),
    ("`draw`: size", "8 GB of memory", lambda: ulam.draw("0 +- 1", 10**9)),
    ("`draw`: size", "memory", lambda: ulam.draw("0 +- 1", (1e300, 1e300))),
    ("`draw`: size", "size must be", lambda: ulam.draw("0 +- 1", (0, 10**30))),
    ("`sample`: parameters", "2,000", lambda: ulam.sample(np.sum, np.zeros(2001))),
    ("`sample`, `metropolis`: chains", "1,024", lambda: ulam.sample("x", bounds=UNIT, chains=1025)),
    ("`sample`, `metropolis`: chains", "1,024", lambda: walk(chains=1025)),
    ("`sample`: draws", "4,194,304", lambda: ulam.sample("x", bounds=UNIT, draws=2**22 + 1)),
    ("`sample`: draws", "67,108,864", lambda: ulam.sample("x", bounds=UNIT, ess=1e9)),
    ("`metropolis`: steps", "10,000,000,000,000", lambda: walk(steps=2e13)),
    ("`MarkovChain`: states", "memory", lambda: MarkovChain(sparse.coo_array((10**10, 10**10)))),
    ("`MarkovChain`: an array returned", "500,000,000", lambda: WEATHER.simulate(1e5, paths=1e5)),
    ("`MarkovChain`: an array returned", "memory", lambda: WEATHER.simulate(4.9e8)),
    ("`MarkovChain`: an array returned", "500,000,000", lambda: WEATHER.evolve(0, range(10**30))),
    ("`MarkovChain.ensemble`", "memory", lambda: WEATHER.ensemble(1000, 5e7, start=0)),
    ("`MarkovChain.ensemble`", "one by one", lambda: star(10**5).ensemble(1e11, 99, start=0)),
    ("`MarkovChain.ensemble`", "memory", lambda: star(10**5).ensemble(1e13, 3, start=0)),
    ("`MarkovChain.estimate`", "500", lambda: MarkovChain.estimate(list(range(501)))),
    ("`MarkovChain.estimate`", "memory", lambda: MarkovChain.estimate([0, 1, 0], n_draws=5e7)),
    ("`MarkovChain.metropolis`", "5000", lambda: MarkovChain.metropolis(np.ones(5001))),
    ("`MarkovChain.summary`", "100,000", lambda: star(10**5 + 1).summary()),
    ("`workers`", "10,000", lambda: ulam.bootstrap(X, workers=10**6)),
    ("`fit`: parameters", "memory", lambda: ulam.fit(SUM, *[np.arange(10.0**6)] * 2)),
    ("`bootstrap`: resamples", "memory", lambda: ulam.bootstrap(X, n_resamples=10**8)),
    (
        "`bootstrap`: resamples",
        "memory",
        lambda: ulam.fit("a*x", X, X + np.cos(3 * X)).bootstrap(n_resamples=10**8),
    ),
    ("`jackknife`", "memory", lambda: ulam.jackknife(np.arange(10.0**4), np.cumsum)),
    (
        "`integrate`: values at a point",
        "5,000",
        lambda: ulam.integrate(np.ones(5001).__mul__, UNIT),
    ),
    ("`sample`: draws", "memory", lambda: ulam.sample("x", bounds=UNIT, draws=2**22)),
    ("`metropolis`: steps", "warmup", lambda: walk(warmup=1e13)),
    ("`metropolis`: observed quantities", "500", lambda: walk(observe=observers(501))),
    ("`metropolis`: observed quantities", "memory", lambda: walk(observe=observers(99), steps=1e9)),
    ("`load`", "memory", load_too_much),
]


@pytest.mark.parametrize(("row", "message", "call"), CASES, ids=[case[0] for case in CASES])
def test_it_is_refused_at_once(row, message, call, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "capacity", lambda: 4 * 10**9)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):  # The first call pays for the imports.
        start = time.process_time()
        with pytest.raises(ulam.InputError, match=message):
            call()
    assert time.process_time() - start < 1


def test_every_row_of_the_table_is_tried():
    page = (Path(__file__).parent.parent / "docs" / "limits.md").read_text("utf-8")
    rows = [line.split(" | ")[0][2:] for line in page.split("##")[0].splitlines() if " | " in line]
    assert set(rows[1:]) == {case[0] for case in CASES}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x" + "+x" * 2500, 2501),
        ("x" + "^x" * 2500, 1),
        ("x or x and not x < x + x*-x^sin(" * 150 + "x" + ")" * 150, 1),
        ("+".join(["(x" + "+x" * 999 + ")"] * 49), 49_000),
    ],
    ids=["sum", "powers", "brackets", "grouped sum"],
)
def test_a_formula_at_its_limits_works(text, value):
    assert Formula(text).evaluate({"x": 1.0}) == value


def test_a_chain_of_many_states_in_a_mapping_stays_sparse():
    size = 30_000
    chain = MarkovChain({k: {k: 0.25, (k + 1) % size: 0.75} for k in range(size)}, **ROWS)
    assert chain.matrix.nnz == 2 * size
    assert chain.evolve(0, 1)[:3].tolist() == [0.25, 0.75, 0]


def test_tracing_gives_up_on_a_function_that_is_too_large(monkeypatch):
    def endless(point):
        while True:
            point = point * point

    with pytest.raises(Untraceable, match="100,000 operations"):
        trace(endless, 1)
    with pytest.raises(Untraceable, match="64 paths"):
        trace(lambda point: sum(1.0 for entry in point if entry > 0), 7)
    monkeypatch.setattr("ulam.functions.graph.MAX_CAPTURED", 10 * X.size)
    trace(lambda point: sum(point[0] * X for _ in range(31)), 1)
    with pytest.raises(Untraceable, match="over 32 times"):
        trace(lambda point: sum(point[0] * X for _ in range(33)), 1)


def test_a_large_graph_is_run_in_little_memory():
    terms = "+".join(f"sin({k}*x)" for k in range(300))
    program = trace(lambda point: Formula(terms).evaluate({"x": point[0]}), 1).program(1)
    points = np.ones((2000, 1))
    tracemalloc.start()
    evaluate(program, points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * points.nbytes


def test_a_control_groups_limit_is_found_in_any_parent(tmp_path):
    (groups := tmp_path / "groups").write_text("5:cpu:/job\n4:memory:/job\n0::/batch/job\n")
    limits = {"batch/job/memory.max": "max", "batch/memory.max": "2000"}
    for name, limit in (limits | {"memory/memory.limit_in_bytes": "3000"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert sorted(memory._group_limits(groups, tmp_path)) == [2000, 3000]
    assert memory.capacity() > 10**8
