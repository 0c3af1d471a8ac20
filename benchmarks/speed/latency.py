"""Whole commands, each in a fresh process."""

import itertools
import os
import tempfile
from pathlib import Path

from benchmarks.speed.races import Limit, Race, python, seconds

HUBBLE = str(Path(__file__).parents[2] / "examples" / "hubble.csv")
README_MODEL = "log10(v) ~ a + b*m"

PEER_SCRIPT = """
import sys
import numpy as np, pandas as pd
from scipy.optimize import curve_fit
table = pd.read_csv(sys.argv[1], comment="#")
x, y = table["m"].to_numpy(), np.log10(table["v"].to_numpy())
line = lambda x, a, b: a + b * x
best = curve_fit(line, x, y)[0]
picks = np.random.default_rng(1).integers(10, size=(9999, 10))
print(np.quantile([curve_fit(line, x[i], y[i], best)[0] for i in picks], [0.16, 0.84], axis=0))
"""

NEW_MODEL_FROM_PYTHON = """
import sys, numpy as np, ulam
def model(x, a, b):
    for _ in range(int(sys.argv[1])):
        b = +b * 1.0
    return a * np.exp(b * x)
x = np.linspace(0, 1, 30)
ulam.fit(model, x, np.exp(x) + 0.01 * np.sin(99 * x * x), p0=[1, 1]).bootstrap(rng=1)
"""


def fit_command(model, cache, *options):
    environment = os.environ | ({"ULAM_CACHE_DIR": cache} if cache else {})
    python("-m", "ulam", "fit", HUBBLE, model, *options, env=environment)


def first_run():
    with tempfile.TemporaryDirectory() as root:
        caches = (f"{root}/{k}" for k in itertools.count())
        return seconds(lambda: fit_command(README_MODEL, next(caches)))


def new_model_delay(run):
    """`run(k, cache)` fits a model whose structure is new for each k."""
    with tempfile.TemporaryDirectory() as cache:
        known = seconds(lambda: run(0, cache))
        fresh = itertools.count(1)
        return seconds(lambda: run(next(fresh), cache)) - known


def new_formula(k, cache):
    fit_command("log10(v) ~ a*m^b" + "*1" * k, cache, "--start", "a=0.3,b=1")


def new_function(k, cache):
    python("-c", NEW_MODEL_FROM_PYTHON, str(k), env=os.environ | {"ULAM_CACHE_DIR": cache})


def rows():
    yield Limit("import ulam", lambda: seconds(lambda: python("-c", "import ulam")), 0.3)
    yield Limit("ulam --help", lambda: seconds(lambda: python("-m", "ulam", "--help")), 0.3)
    yield Race(
        "the README's command, against a pandas and SciPy script",
        lambda workers: fit_command(README_MODEL, None, *["--workers", "1"] * bool(workers)),
        lambda: python("-c", PEER_SCRIPT, HUBBLE),
        target=1,
    )
    yield Limit("the README's command, first run ever", first_run, 20)
    yield Limit("a new model adds, formula", lambda: new_model_delay(new_formula), 1)
    yield Limit("a new model adds, function", lambda: new_model_delay(new_function), 1)
