"""The result of a fit's bootstrap. Opening a saved one needs no compiler."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ulam.engine.codec import stored
from ulam.fitting.fitted import Fitted
from ulam.fitting.influence import Influence
from ulam.fitting.of_fit import OfFit
from ulam.fitting.prediction import Spread
from ulam.fitting.x_errors import XErrors
from ulam.resampling.results import Bootstrap


@stored("fit-bootstrap")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitBootstrap(OfFit, Bootstrap):
    """The bootstrap of a fit. It predicts by the percentiles of its replicates' curves."""

    def spread(self) -> Spread:
        fitted, replicates, stretch = self.fitted, self.replicates, None
        if self.interval_method.startswith("stretched") and fitted.experiment.curve.is_callable:
            is_known = fitted.experiment.noise.is_known
            stretch = functools.partial(Influence(fitted.solution).stretch, self.scheme, is_known)
            if is_recentred(fitted, self.scheme):
                replicates = replicates + (self.values - np.nanmedian(replicates, axis=0))
        return Spread(self, math.inf, replicates, stretch, self.scheme == "parametric")


def is_recentred(fitted: Fitted, scheme: str) -> bool:
    """Simulated errors in x repeat any bias that the fit has, which percentiles would double."""
    return isinstance(fitted.experiment.noise, XErrors) and scheme != "pairs"
