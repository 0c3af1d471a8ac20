"""The user's `priors=`, checked against a fit's parameters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.distributions.base import Distribution
from ulam.distributions.reading import as_distribution
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import normalise


@dataclass(frozen=True, eq=False)
class Prior:
    names: Sequence[str]
    law: Any

    @property
    def support(self) -> tuple[float, float]:
        return self.law.support if isinstance(self.law, Distribution) else (-math.inf, math.inf)

    def log_density(self, point: Any, names: Sequence[str]) -> Any:
        places = [names.index(name) for name in self.names]
        return self.law.logpdf(point[places[0] if isinstance(self.law, Distribution) else places])

    def __str__(self) -> str:
        return f"{', '.join(self.names)} ~ {self.law!r}"


def read_priors(given: Any, known: Sequence[str]) -> list[Prior]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"priors must be a dict, such as {{{known[0]!r}: ulam.Uniform(0, 10)}}.")
    priors: list[Prior] = []
    for key, entry in (given or {}).items():
        names = [normalise(str(name)) for name in (key if isinstance(key, tuple) else [key])]
        for name in names:
            if name not in known:
                raise InputError(
                    f"There is a prior for {name!r}, but only {listed(known)} can have one."
                    f"{did_you_mean(name, known)}"
                )
            if any(name in prior.names for prior in priors):
                raise InputError(f"{name} has two priors.")
        law = as_distribution(entry)
        if np.size(law.mean) != len(names):
            raise InputError(
                f"The prior of {listed(names)} must have {len(names)} variable(s), as {law!r} has "
                "not. A tuple of names takes a MultivariateNormal."
            )
        if getattr(law, "is_discrete", False) or not np.all(getattr(law, "sd", 1)):
            raise InputError(
                f"The prior of {listed(names)} must have a density, which {law!r} has not. To hold "
                "a parameter, use fixed=."
            )
        priors.append(Prior(names, law))
    return priors
