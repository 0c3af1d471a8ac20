"""Opens saved results of every kind. To add one, mark it `stored`, and list its module here."""

import importlib
import os
from typing import Any

from ulam.engine import archive
from ulam.engine.files import FilePath, as_path
from ulam.errors import InputError
from ulam.storage.checks import check_result

HOMES = [
    "ulam.results.comparison",
    "ulam.resampling.results",
    "ulam.statistics.intervals",
    "ulam.statistics.quantiles",
    "ulam.integration.result",
    "ulam.propagation.result",
    "ulam.mcmc.result",
    "ulam.fitting.bootstrap_result",
    "ulam.fitting.compare",
    "ulam.fitting.coverage",
    "ulam.fitting.posterior",
    "ulam.markov.estimated",
]


def load(path: FilePath) -> Any:
    """Open a result that was saved by this release or an earlier one.

    It comes back whole, as the `Result` of the kind that was saved. A file holds only numbers and
    text, so opening one runs nothing.

    Raises
    ------
    InputError
        If the file is missing, damaged, no saved result, or from a later release.
    """
    for home in HOMES:
        importlib.import_module(home)
    try:
        return archive.read(path, "result", lasting_only=True, check=check_result)
    except InputError:
        is_file = as_path(path).is_file()  # A pipe cannot be read twice.
        if is_file and archive.read(path, "resumable_by") and not archive.read(path, "summary"):
            raise InputError(
                f"{os.fspath(path)!r} is a checkpoint with no result yet, as during a warm-up. "
                "Repeat the call to go on from it."
            ) from None
        raise
