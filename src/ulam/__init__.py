"""Monte Carlo answers with error bars that can be trusted.

Names load on first use, so that ``import ulam`` costs almost nothing.
"""

import importlib
from typing import TYPE_CHECKING

from ulam.errors import InputError, UnreliableResultWarning
from ulam.version import __version__

if TYPE_CHECKING:
    from ulam.distributions.api import box_muller, draw
    from ulam.distributions.base import Distribution
    from ulam.distributions.bounded import (
        Arcsine,
        Beta,
        CurvilinearTrapezoid,
        Triangular,
        TruncatedNormal,
        Uniform,
    )
    from ulam.distributions.continuous import Exponential, Gamma, LogNormal, Normal, StudentT
    from ulam.distributions.custom import FromDensity, FromQuantiles
    from ulam.distributions.discrete import Binomial, Discrete, Poisson
    from ulam.distributions.multivariate import MultivariateNormal
    from ulam.fitting.api import fit
    from ulam.fitting.coverage import Coverage
    from ulam.fitting.posterior import Posterior
    from ulam.fitting.prediction import Prediction
    from ulam.fitting.profile import Profile
    from ulam.fitting.result import Fit
    from ulam.integration.api import integrate, volume
    from ulam.integration.result import Integral
    from ulam.markov.chain import MarkovChain
    from ulam.markov.estimated import EstimatedChain
    from ulam.mcmc.any_state import metropolis
    from ulam.mcmc.api import sample
    from ulam.mcmc.result import Samples
    from ulam.propagation.api import propagate
    from ulam.propagation.result import Propagation
    from ulam.resampling.api import bootstrap, jackknife
    from ulam.resampling.results import Bootstrap, Jackknife
    from ulam.results.comparison import Comparison
    from ulam.results.estimate import Estimate
    from ulam.results.result import Problem, Result
    from ulam.storage import load
    from ulam.tables import read_table

__all__ = [
    "Arcsine",
    "Beta",
    "Binomial",
    "Bootstrap",
    "Comparison",
    "Coverage",
    "CurvilinearTrapezoid",
    "Discrete",
    "Distribution",
    "Estimate",
    "EstimatedChain",
    "Exponential",
    "Fit",
    "FromDensity",
    "FromQuantiles",
    "Gamma",
    "InputError",
    "Integral",
    "Jackknife",
    "LogNormal",
    "MarkovChain",
    "MultivariateNormal",
    "Normal",
    "Poisson",
    "Posterior",
    "Prediction",
    "Problem",
    "Profile",
    "Propagation",
    "Result",
    "Samples",
    "StudentT",
    "Triangular",
    "TruncatedNormal",
    "Uniform",
    "UnreliableResultWarning",
    "__version__",
    "bootstrap",
    "box_muller",
    "draw",
    "fit",
    "integrate",
    "jackknife",
    "load",
    "metropolis",
    "propagate",
    "read_table",
    "sample",
    "volume",
]

_HOMES = {
    "Arcsine": "distributions.bounded",
    "Beta": "distributions.bounded",
    "Binomial": "distributions.discrete",
    "Bootstrap": "resampling.results",
    "Comparison": "results.comparison",
    "Coverage": "fitting.coverage",
    "CurvilinearTrapezoid": "distributions.bounded",
    "Discrete": "distributions.discrete",
    "Distribution": "distributions.base",
    "Estimate": "results.estimate",
    "EstimatedChain": "markov.estimated",
    "Exponential": "distributions.continuous",
    "Fit": "fitting.result",
    "FromDensity": "distributions.custom",
    "FromQuantiles": "distributions.custom",
    "Gamma": "distributions.continuous",
    "Integral": "integration.result",
    "Jackknife": "resampling.results",
    "LogNormal": "distributions.continuous",
    "MarkovChain": "markov.chain",
    "MultivariateNormal": "distributions.multivariate",
    "Normal": "distributions.continuous",
    "Poisson": "distributions.discrete",
    "Posterior": "fitting.posterior",
    "Prediction": "fitting.prediction",
    "Problem": "results.result",
    "Profile": "fitting.profile",
    "Propagation": "propagation.result",
    "Result": "results.result",
    "Samples": "mcmc.result",
    "StudentT": "distributions.continuous",
    "Triangular": "distributions.bounded",
    "TruncatedNormal": "distributions.bounded",
    "Uniform": "distributions.bounded",
    "bootstrap": "resampling.api",
    "box_muller": "distributions.api",
    "draw": "distributions.api",
    "fit": "fitting.api",
    "integrate": "integration.api",
    "jackknife": "resampling.api",
    "load": "storage",
    "metropolis": "mcmc.any_state",
    "propagate": "propagation.api",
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
