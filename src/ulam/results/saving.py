"""Writes a result to a file that `ulam.load` opens."""

from typing import TYPE_CHECKING, Any

from ulam.engine import archive
from ulam.engine.files import FilePath

if TYPE_CHECKING:
    from ulam.results.result import Result


def save(result: "Result", path: FilePath, **extra: Any) -> None:
    """The summary serves readers without Ulam. `load` ignores it, and any `extra` sections."""
    archive.write(path, summary=result.to_dict(), result=result, **extra)
