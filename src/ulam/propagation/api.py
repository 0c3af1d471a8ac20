"""`ulam.propagate`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.files import FilePath
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import ExecutorLike, Scheduler
from ulam.engine.seeds import Rng, key_of
from ulam.errors import InputError, require_count
from ulam.functions.function import Function
from ulam.functions.identity import identity_of
from ulam.functions.interpreter import GraphMismatch
from ulam.propagation import checks
from ulam.propagation.inputs import Inputs
from ulam.propagation.linear import Tangent
from ulam.propagation.model import Formulas, Model, PythonFunction
from ulam.propagation.result import Output, Propagation
from ulam.propagation.run import Job, Progress, Run
from ulam.propagation.shares import variance_shares
from ulam.propagation.sources import Drawn, first_points, point_at
from ulam.propagation.stopping import run_to_digits
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.results.result import Problem
from ulam.results.resumable import resumable

MAX_DRAWS = 10**13

# By default, and at most for `digits=`. Plain Python is a few hundred times slower.
_DRAWS, _MOST_FOR_DIGITS = 10**6, 2 * 10**9
_PYTHON_DRAWS, _PYTHON_MOST_FOR_DIGITS = 10**5, 10**7
_MOST_KEPT = 10**8
_MOST_DIGITS = 8
_VERIFIED, _PROBES = 4, 32
_PROBING_KEY = 0


def propagate(
    function: Any,
    inputs: Any,
    *,
    correlation: Any = None,
    n: int | None = None,
    digits: int | None = None,
    level: float = DEFAULT_LEVEL,
    keep: bool = False,
    vectorized: bool = False,
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Propagation:
    """The distribution of a function of uncertain inputs, by drawing them (JCGM 101:2008).

    Parameters
    ----------
    function
        A formula, or a list or a dict of them; or a function whose parameters name the inputs, and
        which returns a number, a sequence or a dict.
    inputs
        A dict from names to distributions, text such as ``"5 +- 0.5"``, or exact numbers. A tuple
        of names takes a `MultivariateNormal` or a result. A fit, a bootstrap or a posterior may
        also stand alone, or in a list with dicts, and keeps its correlations.
    correlation
        Pearson's coefficients, as ``{("a", "b"): 0.8}`` or as a matrix over all the inputs.
    n
        The number of draws: by default 10⁶, or 10⁵ for a function that runs as plain Python. With
        `digits`, the most to make.
    digits
        Draw until the mean, the deviation and the interval are stable to this many significant
        digits of the deviation.
    level
        The coverage of intervals.
    keep
        Keep every draw of the outputs in ``.draws``. Otherwise memory does not grow with `n`.
    vectorized
        The function takes arrays. That matters only if it cannot be traced.
    compile
        If false, call the function itself and never its traced form.
    rng
        A seed, a NumPy generator, or None for a fresh seed.
    workers, progress, executor
        Who does the work, which never changes the result; and whether to show a bar.
    checkpoint
        A file in which to keep the progress. Repeating the call goes on from it.

    Returns
    -------
    Propagation

    Examples
    --------
    >>> print(propagate("F/p^2", {"F": "5 +- 0.5", "p": "1 +- 0.05"}, rng=1)[0])
    5.04 ± 0.72
    """
    if n is not None and (n := require_count("n", n, 2)) > MAX_DRAWS:
        raise InputError(f"n is {n:.3g}; the limit is {MAX_DRAWS:.0e}.")
    if digits is not None and (digits := require_count("digits", digits, 1)) > _MOST_DIGITS:
        raise InputError(f"digits is at most {_MOST_DIGITS}. Each one takes 100 times the draws.")
    scheduler = Scheduler(workers, progress, executor)
    level = check_level(level)
    given = Inputs(inputs, correlation)
    reader = (PythonFunction if callable(function) else Formulas)(function, given.names)
    drawn = given.drawn(reader.used)
    # A function may be undefined just at the means, as sin(x)/x is, so a draw is the probe.
    probe = point_at(drawn.sources, _PROBING_KEY, 0)
    model = reader.model(drawn.names, probe, compile=compile, vectorized=vectorized)
    request = _Request(model, drawn, n, digits, level, keep)
    return resumable(request.run, scheduler, checkpoint, rng, request.identity).warned()


@dataclass(frozen=True)
class _Request:
    model: Model
    drawn: Drawn
    n: int | None
    digits: int | None
    level: float
    keep: bool

    def identity(self) -> dict[str, Any]:
        sources, function = self.drawn.sources, self.model.function
        probes = first_points(sources, _PROBING_KEY, _VERIFIED)
        return {
            "the tool": "propagate",
            "the inputs": (sources, probes),
            **identity_of(function, probes),
            "vectorized": function.batch is None,
            "n": self.budget(function),
            "digits": self.digits,
            "keep": self.keep,
            "level": self.level,
        }

    def run(self, seed: int, scheduler: Scheduler) -> Propagation:
        try:
            return _propagate(self, self.model.function, seed, scheduler)
        except GraphMismatch as mismatch:
            untraced = self.model.function.untraced(str(mismatch))
        return _propagate(self, untraced, seed, scheduler)

    def budget(self, function: Function) -> int:
        is_slow = function.program is None and function.batch is None
        if self.digits is None:
            return self.n or (_PYTHON_DRAWS if is_slow else _DRAWS)
        most = _PYTHON_MOST_FOR_DIGITS if is_slow else _MOST_FOR_DIGITS
        return self.n or (min(most, _MOST_KEPT // function.rows) if self.keep else most)


def _propagate(
    request: _Request, function: Function, seed: int, scheduler: Scheduler
) -> Propagation:
    model, drawn, budget, key = request.model, request.drawn, request.budget(function), key_of(seed)
    if request.keep and request.n:
        require_memory(
            "The draws", 2 * budget * function.rows, "Make fewer, or leave out keep=True."
        )
    tiles = model.tiles(function, budget, lambda: first_points(drawn.sources, key, _PROBES))
    job = Job(drawn.sources, tiles, key, request.keep)
    _verify(function, job, range(_VERIFIED))
    tangent = Tangent.of(function, drawn.sources)
    result = functools.partial(_result, request, function, tangent, seed)
    run = Run(job, function, scheduler, budget, result)
    if request.digits is None:
        run.extend(budget)
    unstable = run_to_digits(run, request.digits, request.level, budget) if request.digits else []
    first = run.summary.draws
    assert first is not None
    _verify(function, job, [*first.argmin(axis=1), *first.argmax(axis=1)])
    errors = np.array([marginal.sd for marginal in run.summary.marginals])
    shares = variance_shares(tiles, tangent, errors, key, run.summary.attempts, scheduler)
    return result(run.progress, shares, unstable)


def _result(
    request: _Request,
    function: Function,
    tangent: Tangent,
    seed: int,
    progress: Progress,
    shares: Floats | None = None,
    unstable: Sequence[Problem] = (),
) -> Propagation:
    """An unfinished run has no shares."""
    model, drawn, summary = request.model, request.drawn, progress.summary
    is_stable = shares is not None and not unstable
    linear = tangent.result(model.outputs, request.level, model.heading)
    errors = np.array([marginal.sd for marginal in summary.marginals])
    groups = [", ".join(source.names) for source in drawn.sources]
    outputs, notes = [], [*drawn.notes, *(function.notes if function.batch is None else ())]
    columns = zip(model.labels, summary.marginals, linear, strict=True)
    for k, (label, marginal, first_order) in enumerate(columns):
        outputs.append(
            Output(
                first_order.name,
                marginal.mean,
                marginal.sd,
                marginal.quantiles,
                request.level,
                mc_error=marginal.error_of_mean,
                mc_error_of_error=marginal.error_of_sd,
                median=float(marginal.quantiles.at(0.5)),
                label=label,
                linear=first_order,
                shares={}
                if shares is None
                else dict(zip(groups, shares[:, k].tolist(), strict=True)),
                has_variance=not checks.lacks_variance(marginal),
                extra_digits=max((request.digits or 0) - 2, 0) if is_stable else 0,
            )
        )
        notes += checks.output_notes(label, marginal, first_order)
    undefined, left_out = checks.undefined_draws(summary, function)
    problems = [*checks.output_problems(outputs, summary), *undefined, *unstable]
    stable = f" for {request.digits} stable digits" if request.digits and is_stable else ""
    return Propagation(
        estimates=outputs,
        factor=errors[:, None] if summary.joint is None else summary.joint.factor,
        level=request.level,
        n=summary.count,
        heading=model.heading,
        method=f"Monte Carlo propagation; {summary.count:,} draws{stable}, seed {seed}.",
        seed=seed,
        problems=[*drawn.problems, *problems],
        notes=[*left_out, *notes],
        linear=linear,
        draws=progress.draws,
    )


def _verify(function: Function, job: Job, draws: Sequence[int]) -> None:
    if function.program is not None and not function.is_exact:
        chosen = list(dict.fromkeys(map(int, draws)))[: 4 * _VERIFIED]
        function.verify(np.array([point_at(job.sources, job.key, index) for index in chosen]))
