"""Monte Carlo answers with error bars that can be trusted.

Names load on first use, so that ``import ulam`` costs almost nothing.
"""

import importlib
from typing import TYPE_CHECKING

from ulam.errors import InputError, UnreliableResultWarning
from ulam.version import __version__

if TYPE_CHECKING:
    from ulam.fitting.api import fit
    from ulam.fitting.result import Fit
    from ulam.integration.api import integrate, volume
    from ulam.integration.result import Integral
    from ulam.markov.chain import MarkovChain
    from ulam.markov.estimated import EstimatedChain
    from ulam.mcmc.any_state import metropolis
    from ulam.mcmc.api import sample
    from ulam.mcmc.result import Samples
    from ulam.resampling.api import bootstrap, jackknife
    from ulam.resampling.results import Bootstrap, Jackknife
    from ulam.results.comparison import Comparison
    from ulam.results.estimate import Estimate
    from ulam.results.result import Problem, Result
    from ulam.tables import read_table

__all__ = [
    "Bootstrap",
    "Comparison",
    "Estimate",
    "EstimatedChain",
    "Fit",
    "InputError",
    "Integral",
    "Jackknife",
    "MarkovChain",
    "Problem",
    "Result",
    "Samples",
    "UnreliableResultWarning",
    "__version__",
    "bootstrap",
    "fit",
    "integrate",
    "jackknife",
    "metropolis",
    "read_table",
    "sample",
    "volume",
]

_HOMES = {
    "Bootstrap": "resampling.results",
    "Comparison": "results.comparison",
    "Estimate": "results.estimate",
    "EstimatedChain": "markov.estimated",
    "Fit": "fitting.result",
    "Integral": "integration.result",
    "Jackknife": "resampling.results",
    "MarkovChain": "markov.chain",
    "Problem": "results.result",
    "Result": "results.result",
    "Samples": "mcmc.result",
    "bootstrap": "resampling.api",
    "fit": "fitting.api",
    "integrate": "integration.api",
    "jackknife": "resampling.api",
    "metropolis": "mcmc.any_state",
    "read_table": "tables",
    "sample": "mcmc.api",
    "volume": "integration.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ulam' has no attribute {name!r}")
    found = globals()[name] = getattr(importlib.import_module(f"ulam.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
