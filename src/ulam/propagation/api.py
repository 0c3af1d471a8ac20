"""`ulam.propagate`."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.distributions.api import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed, key_of
from ulam.errors import InputError, require_count
from ulam.functions.function import Function
from ulam.functions.interpreter import GraphMismatch
from ulam.propagation import checks
from ulam.propagation.inputs import Drawn, Inputs
from ulam.propagation.linear import Tangent
from ulam.propagation.model import Formulas, Model, PythonFunction
from ulam.propagation.result import Output, Propagation
from ulam.propagation.run import Job, Run
from ulam.propagation.shares import variance_shares
from ulam.propagation.sources import point_at
from ulam.propagation.stopping import run_to_digits
from ulam.results.level import DEFAULT_LEVEL, check_level

MAX_DRAWS = 10**13

# By default, and at most for `digits=`. Plain Python is a few hundred times slower.
_DRAWS, _MOST_FOR_DIGITS = 10**6, 2 * 10**9
_PYTHON_DRAWS, _PYTHON_MOST_FOR_DIGITS = 10**5, 10**7
_MOST_KEPT = 10**8
_WORTH_COMPILING = 20_000
_MOST_DIGITS = 8
_VERIFIED = 4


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
    executor: Executor | None = None,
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
    request = _Request(n, digits, check_level(level), keep, choose_seed(rng), scheduler)
    given = Inputs(inputs, correlation)
    reader = (PythonFunction if callable(function) else Formulas)(function, given.names)
    drawn = given.drawn(reader.used)
    # A function may be undefined just at the means, as sin(x)/x is, so a draw is the probe.
    probe = point_at(drawn.sources, key_of(request.seed), 0)
    model = reader.model(drawn.names, probe, compile=compile, vectorized=vectorized)
    try:
        return _propagate(model, model.function, drawn, request).warned()
    except GraphMismatch as mismatch:
        untraced = model.function.untraced(str(mismatch))
    return _propagate(model, untraced, drawn, request).warned()


@dataclass(frozen=True)
class _Request:
    n: int | None
    digits: int | None
    level: float
    keep: bool
    seed: int
    scheduler: Scheduler

    def budget(self, function: Function) -> int:
        is_slow = function.program is None and function.batch is None
        if self.digits is None:
            return self.n or (_PYTHON_DRAWS if is_slow else _DRAWS)
        most = _PYTHON_MOST_FOR_DIGITS if is_slow else _MOST_FOR_DIGITS
        return self.n or (min(most, _MOST_KEPT // function.rows) if self.keep else most)


def _propagate(model: Model, function: Function, drawn: Drawn, request: _Request) -> Propagation:
    budget, key = request.budget(function), key_of(request.seed)
    if request.keep and request.n:
        require_memory(2 * budget * function.rows, "Make fewer draws, or leave out keep=True.")
    tiles = model.tiles(function, repays_compiling=budget >= _WORTH_COMPILING)
    job = Job(drawn.sources, tiles, key, request.keep)
    _verify(function, job, range(_VERIFIED))
    run = Run(job, function, request.scheduler, budget)
    if request.digits is None:
        run.extend(budget)
    unstable = run_to_digits(run, request.digits, request.level, budget) if request.digits else []
    summary, draws = run.summary, run.draws
    _verify(function, job, [*draws[: run.block].argmin(axis=0), *draws[: run.block].argmax(axis=0)])

    tangent = Tangent.of(function, drawn.sources)
    linear = tangent.result(model.outputs, request.level, model.heading)
    errors = np.array([marginal.sd for marginal in summary.marginals])
    shares = variance_shares(tiles, tangent, errors, key, summary.attempts)
    groups = [", ".join(source.names) for source in drawn.sources]
    outputs, notes = [], [*drawn.notes, *(function.notes if function.batch is None else ())]
    columns = zip(model.labels, summary.marginals, linear, shares.T, strict=True)
    for label, marginal, first_order, column in columns:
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
                shares=dict(zip(groups, column.tolist(), strict=True)),
                has_variance=not checks.lacks_variance(marginal),
                extra_digits=0 if unstable else max((request.digits or 0) - 2, 0),
            )
        )
        notes += checks.output_notes(label, marginal, first_order)
    undefined, left_out = checks.undefined_draws(summary, function)
    problems = [*checks.output_problems(outputs, summary), *undefined, *unstable]
    stable = f" for {request.digits} stable digits" if request.digits and not unstable else ""
    return Propagation(
        estimates=outputs,
        factor=errors[:, None] if summary.joint is None else summary.joint.factor,
        level=request.level,
        n=summary.count,
        heading=model.heading,
        method=f"Monte Carlo propagation; {summary.count:,} draws{stable}, seed {request.seed}.",
        seed=request.seed,
        problems=[*drawn.problems, *problems],
        notes=[*left_out, *notes],
        linear=linear,
        draws=draws,
    )


def _verify(function: Function, job: Job, draws: Sequence[int]) -> None:
    if function.program is not None and not function.is_exact:
        chosen = list(dict.fromkeys(map(int, draws)))[: 4 * _VERIFIED]
        function.verify(np.array([point_at(job.sources, job.key, index) for index in chosen]))
