"""A checkpoint is a saved result, with further sections from which its run goes on."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ulam.engine.files import FilePath
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed
from ulam.results.result import Problem, Result

R = TypeVar("R", bound=Result)

_PARTIAL = Problem(
    "partial",
    "This is a partial result, from the checkpoint of a run that had not finished.",
    "Repeat the call to finish it.",
)


def resumable(
    run: Callable[[int, Scheduler], R],
    scheduler: Scheduler,
    checkpoint: FilePath | None,
    rng: Rng,
    subjects: Callable[[], Mapping[str, Any]],
) -> R:
    """Call `run` with its seed and scheduler, under the user's `checkpoint=` if there is one.

    `subjects` gives all that the answer depends on, by the names that a message should use.
    """
    if checkpoint is None:
        return run(choose_seed(rng), scheduler)
    from ulam.engine.checkpoint import run_with_checkpoint

    return run_with_checkpoint(
        lambda seed, journal: run(seed, dataclasses.replace(scheduler, journal=journal)),
        checkpoint,
        rng,
        subjects,
        _sections,
    )


def _sections(result: Result, is_final: bool) -> dict[str, Any]:
    problems = result.problems if is_final else [_PARTIAL, *result.problems]
    return dataclasses.replace(result, problems=problems)._sections()
