"""Opens saved results of every kind."""

import importlib

from ulam.engine import archive
from ulam.engine.files import FilePath, as_path
from ulam.results.result import Result

# Importing these registers every `stored` type.
HOMES = [
    "ulam.results.comparison",
    "ulam.resampling.results",
    "ulam.statistics.intervals",
    "ulam.statistics.quantiles",
    "ulam.integration.result",
    "ulam.propagation.result",
    "ulam.mcmc.result",
    "ulam.markov.estimated",
]


def load(path: FilePath) -> Result:
    """Open a result that was saved by ``result.save``, in this release or an earlier one."""
    for home in HOMES:
        importlib.import_module(home)
    result = archive.read(path, "result", lasting_only=True)
    with archive.blaming(as_path(path)):
        if not isinstance(result, Result):
            raise ValueError("it holds no result")
    return result
