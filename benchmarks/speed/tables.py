"""Reading a CSV file and converting its three columns, against pandas once it is imported."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ulam
from benchmarks.speed.races import Limit, Race, in_turns

FIRST_COLUMNS = {
    "numbers": lambda rng, n: rng.normal(size=n),
    "labels": lambda rng, n: rng.choice(["control", "low", "high"], n),
    "ISO dates": lambda rng, n: pd.date_range("2020-01-01", periods=n, freq="min"),
}


def readers(folder, kind, rows):
    @functools.cache  # A row that is not asked for writes no file.
    def path():
        rng, name = np.random.default_rng(rows), Path(folder, f"{kind} {rows}.csv")
        y, z = rng.normal(size=(2, rows))
        pd.DataFrame({"x": FIRST_COLUMNS[kind](rng, rows), "y": y, "z": z}).to_csv(
            name, index=False
        )
        return name

    def ours(workers=None):
        table = ulam.read_table(path())
        first = table.labels if kind == "labels" else table.column
        return first("x"), table.column("y"), table.column("z")

    return ours, lambda: pd.read_csv(path(), parse_dates=["x"] if "dates" in kind else None)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for kind in FIRST_COLUMNS:
            yield Race(f"table of 10⁶ rows, with {kind}", *readers(folder, kind, 10**6))
        yield Race("table of 30,000 rows", *readers(folder, "numbers", 30_000))
        yield Limit(
            "table of 20 rows, over pandas",
            lambda: float(np.subtract(*in_turns(*readers(folder, "numbers", 20)))),
            2e-3,
        )
