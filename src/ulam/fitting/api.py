"""`ulam.fit`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed
from ulam.errors import InputError, listed
from ulam.fitting.experiment import Experiment
from ulam.fitting.fitted import Fitted
from ulam.fitting.formula_model import formula_model, has_two_sides
from ulam.fitting.options import Options
from ulam.fitting.parameters import is_named
from ulam.fitting.python_model import python_model
from ulam.fitting.result import Fit
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.tables import as_table


def fit(
    model: str | Callable[..., Any],
    x: Any,
    y: ArrayLike | None = None,
    *,
    sigma: ArrayLike | str | None = None,
    sigma_of: str | None = None,
    x_sigma: ArrayLike | str | Mapping[str, ArrayLike | str] | None = None,
    covariance: ArrayLike | None = None,
    noise: str = "normal",
    p0: Sequence[float] | Mapping[str, float] | ArrayLike | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    derive: Mapping[str, str | Callable[..., Any]] | None = None,
    level: float = DEFAULT_LEVEL,
    nan_policy: str = "raise",
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a model to data by least squares, or for counts by maximum likelihood.

    Parameters
    ----------
    model
        A formula such as ``"log10(v) ~ a + b*m"``, in which names that are not columns are
        parameters; or a function ``model(x, a, b, ...)``.
    x, y
        For a formula, `x` is a table: a path, a DataFrame, a structured array or a dict of
        columns. For a function they are the predictors and the response. Several predictors go in
        an array of shape (predictors, rows), a tuple or a table.
    sigma
        The standard deviations of the response: a number, an array, a column's name or a formula.
        They are never rescaled. Without them the errors come from the scatter.
    sigma_of
        Needed where the left side is not a bare column: ``"response"`` if `sigma` is the error of
        the left side as written, or the name of the column whose error it is.
    x_sigma
        The standard deviations of the predictor, given like `sigma`; for several, a dict by name.
    covariance
        In place of `sigma`, the response's covariance matrix.
    noise
        ``"poisson"`` if the response is raw counts.
    p0
        Starting values, by name or in the parameters' order. Those left out are searched for. A
        model that is linear in its parameters needs none.
    bounds, fixed
        Ranges and constant values, by parameter name.
    derive
        Further quantities to report, each a formula or a function of parameters by name.
    level
        The intervals' coverage.
    nan_policy
        ``"omit"`` leaves out rows with NaN or inf in an array, which are otherwise an error.
    compile
        False calls the model as it is, without tracing it.
    rng, workers, progress
        Defaults for the fit's other kinds of error.

    Returns
    -------
    Fit
        The best values with covariance errors. Its `compare` method gives the other kinds.

    Examples
    --------
    >>> import ulam
    >>> table = {"x": [0, 1, 2, 3, 4, 5], "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9]}
    >>> ulam.fit("y ~ a + b*x", table)["b"]
    b = 1.977 ± 0.040
    """
    level, scheduler = check_level(level), Scheduler(workers, progress)
    seed = None if rng is None else choose_seed(rng)
    options = Options(
        sigma, sigma_of, x_sigma, covariance, noise, p0, bounds, fixed, nan_policy, compile
    )
    options.check_noise()
    if derive is not None and not is_named(derive):
        raise InputError("derive must be a dict, such as {'half_life': 'tau*log(2)'}.")
    if isinstance(model, str):
        text = model if y is None or has_two_sides(model) else f"y ~ {model}"
        table = as_table(x if y is None else {"x": x, "y": y})
        experiment = formula_model(text, table, options)
    elif callable(model) and y is not None:
        experiment = python_model(model, x, y, options)
    else:
        raise InputError("Call fit(formula, table), or fit(model, x, y) with a function model.")
    _require_enough_rows(experiment)
    slopes = len(experiment.y) * len(experiment.parameters.free)
    require_memory("The Jacobian", 3 * slopes, "Fit fewer rows, or fewer parameters.")
    return Fit.of(Fitted(experiment, dict(derive or {})), level, seed, scheduler).warned()


def _require_enough_rows(experiment: Experiment) -> None:
    rows, free = len(experiment.y), experiment.parameters.free
    if rows >= len(free) + (not experiment.noise.is_known):
        return
    if rows == len(free):
        cause, remedy = "leave no degrees of freedom for an error", "Add rows, or give sigma."
    else:
        cause, remedy = "are too few", "Add rows, or fix a parameter."
    message = f"{rows} row(s) {cause} when fitting {listed(free)}. {remedy}{experiment.naming_hint}"
    raise InputError(" ".join([message, *experiment.notes]))
