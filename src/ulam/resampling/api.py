"""`ulam.bootstrap` and `ulam.jackknife`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from ulam.engine.files import FilePath
from ulam.engine.scheduler import ExecutorLike, Scheduler
from ulam.engine.seeds import Rng
from ulam.errors import require_choice
from ulam.resampling.inputs import read_inputs
from ulam.resampling.plan import Plan
from ulam.resampling.results import Bootstrap, Jackknife
from ulam.resampling.runs import Replicates, checked, comparison, jackknife_result
from ulam.resampling.summaries import resample_count
from ulam.resampling.textbook import INTERVALS
from ulam.results.comparison import Comparison
from ulam.results.level import DEFAULT_LEVEL
from ulam.results.resumable import R, resumable

StatisticLike: TypeAlias = str | Sequence[str] | Callable[..., Any]


def bootstrap(
    data: Any,
    statistic: StatisticLike = "mean",
    *,
    n_resamples: int | None = None,
    interval: str = "auto",
    paired: bool | None = None,
    strata: ArrayLike | str | None = None,
    clusters: ArrayLike | str | None = None,
    block: int | str | None = None,
    vectorized: bool = False,
    names: Sequence[str] | None = None,
    level: float = DEFAULT_LEVEL,
    nan_policy: str = "raise",
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Bootstrap:
    """The error of any statistic, from resamples of the data drawn with replacement.

    Parameters
    ----------
    data
        An array with rows along axis 0, a table, or a tuple of several samples.
    statistic
        A name (``"mean"``, ``"median"``, ``"std"``, ``"corr"`` and others); a formula over the
        columns, such as ``"mean(x)/mean(u)"``; a list of those; or a function of the data, with
        an argument for each sample, that returns a number, an array or a dict.
    n_resamples
        By default 9999, falling to 999 on large data.
    interval
        ``"auto"`` takes the rule that covers best for the kind of statistic. The classical ones
        are ``"percentile"``, ``"basic"``, ``"bca"`` and ``"studentized"``.
    paired
        Whether the rows of several samples belong together. Needed if their lengths are equal.
    strata, clusters
        A label for each row, or a column's name. Each stratum is resampled by itself, and a
        cluster is drawn whole.
    block
        For a series: the length of the blocks to resample, or ``"auto"``.
    vectorized
        Whether the function takes many resamples at once, and reduces along ``axis=-1``.
    names
        Names for the statistic's values.
    level
        The intervals' coverage.
    nan_policy
        ``"omit"`` leaves out rows with NaN or inf in an array, which are otherwise an error.
    compile
        False calls the function on every resample, without tracing it.
    rng, workers, progress, executor
        The seed; the number of threads; whether to show a bar; an executor in place of threads.
    checkpoint
        A file in which to keep the progress. Repeating the call goes on from it.

    Examples
    --------
    >>> import ulam
    >>> low, high = ulam.bootstrap([94, 197, 16, 38, 99, 141, 23], "median").interval()
    >>> print(f"{low:.0f} to {high:.0f}")
    35 to 108
    """
    require_choice("interval", interval, INTERVALS)
    scheduler = Scheduler(workers, progress, executor)
    inputs = read_inputs(data, statistic, paired, strata, clusters, vectorized, nan_policy)
    plan = Plan.of(inputs, names, block, level, scheduler, compile)
    count = resample_count(n_resamples, sum(plan.statistic.sizes), len(plan.names))
    settings = {"the tool": "bootstrap", "n_resamples": count, "interval": interval}
    return _carry_out(
        plan,
        lambda plan, seed: Replicates(plan, count, seed).result(interval),
        settings,
        checkpoint,
        rng,
    ).warned()


def jackknife(
    data: Any,
    statistic: StatisticLike = "mean",
    *,
    paired: bool | None = None,
    strata: ArrayLike | str | None = None,
    clusters: ArrayLike | str | None = None,
    block: int | str | None = None,
    vectorized: bool = False,
    names: Sequence[str] | None = None,
    level: float = DEFAULT_LEVEL,
    nan_policy: str = "raise",
    compile: bool = True,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Jackknife:
    """The error and bias of a smooth statistic, by leaving out each row, cluster or block in turn.

    The parameters are those of `bootstrap`. A function of sums, such as a mean, a ratio or a
    correlation, takes time linear in the rows.

    Examples
    --------
    >>> import ulam
    >>> ulam.jackknife([2.1, 2.6, 1.9, 2.4], "mean")[0]
    mean(x) = 2.25 ± 0.16
    """
    inputs = read_inputs(data, statistic, paired, strata, clusters, vectorized, nan_policy)
    plan = Plan.of(inputs, names, block, level, Scheduler(workers, progress, executor), compile)
    settings = {"the tool": "jackknife"}
    return _carry_out(
        plan, lambda plan, _: jackknife_result(plan), settings, checkpoint, 0
    ).warned()


def compare(
    table: Any,
    formulas: Sequence[str],
    *,
    n_resamples: int | None,
    interval: str,
    strata: str | None,
    clusters: str | None,
    block: int | str | None,
    level: float,
    rng: Rng,
    workers: int | None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Comparison:
    """The jackknife, the percentile bootstrap and the default one, as `ulam estimate` prints."""
    require_choice("interval", interval, INTERVALS)
    inputs = read_inputs(table, formulas, None, strata, clusters, False, "raise")
    plan = Plan.of(inputs, None, block, level, Scheduler(workers, None, executor), compile=True)
    count = resample_count(n_resamples, sum(plan.statistic.sizes), len(plan.names))
    settings = {"the tool": "estimate", "n_resamples": count, "interval": interval}
    return _carry_out(
        plan, lambda plan, seed: comparison(plan, count, interval, seed), settings, checkpoint, rng
    )


def _carry_out(
    plan: Plan,
    work: Callable[[Plan, int], R],
    settings: dict[str, Any],
    checkpoint: FilePath | None,
    rng: Rng,
) -> R:
    def run(seed: int, scheduler: Scheduler) -> R:
        return checked(replace(plan, scheduler=scheduler), lambda plan: work(plan, seed))

    return resumable(run, plan.scheduler, checkpoint, rng, lambda: settings | plan.identity())
