"""The result of a fit's bootstrap. Opening a saved one needs no compiler."""

import functools
import math
from dataclasses import dataclass

from ulam.engine.codec import stored
from ulam.fitting.influence import Influence
from ulam.fitting.of_fit import OfFit
from ulam.fitting.prediction import Spread
from ulam.resampling.results import Bootstrap


@stored("fit-bootstrap")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitBootstrap(OfFit, Bootstrap):
    """The bootstrap of a fit. It predicts by the percentiles of its replicates' curves."""

    def spread(self) -> Spread:
        fitted, stretch = self.fitted, None
        if self.interval_method.startswith("stretched") and fitted.experiment.curve.is_callable:
            is_known = fitted.experiment.noise.is_known
            stretch = functools.partial(Influence(fitted.solution).stretch, self.scheme, is_known)
        return Spread(self, math.inf, self.replicates, stretch, self.scheme == "parametric")
