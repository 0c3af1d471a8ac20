"""All that a fit is given: the model, the data and their noise. It is plain data, and is saved."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.fitting.curve import Curve
from ulam.fitting.models import Model
from ulam.fitting.noise import Noise
from ulam.fitting.observations import Observations
from ulam.fitting.parameters import Parameters
from ulam.functions.function import Function
from ulam.results.fingerprint import Fingerprint
from ulam.tables import Rows
from ulam.tables.columns import Places


@stored("fit-experiment")
@dataclass(frozen=True, eq=False)
class Experiment:
    curve: Curve
    parameters: Parameters
    y: Floats
    """The response, on the left side's scale."""
    noise: Noise
    response: str
    """Its name, for a plot."""
    places: Places
    heading: Sequence[str]
    notes: Sequence[str]
    naming_hint: str = ""
    """Added to an error that a mistyped name could cause."""

    def starting_at(self, point: Floats) -> Experiment:
        parameters = dataclasses.replace(self.parameters, start=point)
        return dataclasses.replace(self, parameters=parameters)

    @property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(*self.curve.columns.values(), self.y, *self.noise.arrays)

    def as_least_squares(self, function: Function, y: Floats, sigma: Floats | None) -> Model:
        arrays = self.curve.predictors.values()
        flat = [column for array in arrays for column in array.reshape(len(y) or 1, -1).T]
        observations = Observations(y, sigma, flat, self.places)
        return Model(function, self.parameters, observations, self.naming_hint)


def places_of(rows: Rows) -> Places:
    """Where each of the kept rows came from."""
    source = rows.source_place
    if source.numbers is not None:
        return Places(source.noun, source.numbers[rows.kept])
    is_unmoved = not len(rows) or rows.kept[-1] == len(rows) - 1
    return source if is_unmoved else Places(source.noun, rows.kept)
