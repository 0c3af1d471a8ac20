"""Whether the parts of a loaded result fit together. Checksums and the codec see only the parts."""

from collections.abc import Iterator
from typing import Any

from ulam.arrays import Floats
from ulam.integration.result import Integral
from ulam.mcmc.result import Samples
from ulam.propagation.result import Propagation
from ulam.resampling.results import Bootstrap, Jackknife
from ulam.results.comparison import Comparison
from ulam.results.level import check_level
from ulam.results.result import Result


def check_result(result: Any) -> None:
    if not isinstance(result, Result):
        raise ValueError("it holds no result")
    _check_shapes(result)
    # Between them these read every field and form every interval, which must not fail later.
    repr(result)
    result.to_dict()


def _check_shapes(result: Result) -> None:
    for level in {result.level, *(estimate.level for estimate in result)}:
        check_level(level)
    for array, shape in _shapes(result):
        lengths = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (n, None) for n, wanted in lengths):
            raise ValueError(f"an array of shape {array.shape} does not fit its estimates")
    if isinstance(result, Propagation):
        _check_shapes(result.linear)
    if isinstance(result, Comparison):
        for method in result.methods.values():
            _check_shapes(method)


def _shapes(result: Result) -> Iterator[tuple[Floats, tuple[int | None, ...]]]:
    """Each array, and the shape that it must have. None is any length."""
    count = len(result)
    yield result.factor, (count, None)
    match result:
        case Bootstrap(replicates=rows) | Jackknife(pseudo_values=rows) | Propagation(draws=rows):
            yield rows, (None, count)
        case Integral(history=history):
            yield history.n, (None,)
            yield from ((rows, (len(history.n), count)) for rows in history[1:])
        case Samples():
            yield result.draws, (None, None, count - len(result.observed))
            yield from ((draws, result.draws.shape[:2]) for draws in result.observed.values())
            yield from ((each, (count,)) for each in (result.ess, result.ess_tail, result.rhat))
