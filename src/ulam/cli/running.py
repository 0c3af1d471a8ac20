"""The options that say how to run a job."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from ulam.cli.options import option
from ulam.results.level import DEFAULT_LEVEL


@dataclass(frozen=True)
class Running:
    seed: Annotated[int | None, option("N", "Repeat the run that printed this seed.")] = None
    level: Annotated[float, typer.Option(metavar="P", help="The intervals' coverage.")] = (
        DEFAULT_LEVEL
    )
    workers: Annotated[int | None, option("N", "Threads; by default one for each core.")] = None

    def keywords(self) -> dict[str, Any]:
        """As the library's functions take them."""
        return {"rng": self.seed, "level": self.level, "workers": self.workers}


@dataclass(frozen=True)
class LongRunning(Running):
    """For the tools whose runs can be long."""
