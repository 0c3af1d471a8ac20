"""The options that say how to run a job."""

import contextlib
import functools
import signal
import sys
import threading
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

from ulam.cli.options import option
from ulam.engine.files import as_path
from ulam.errors import InputError
from ulam.results.level import DEFAULT_LEVEL

_SECONDS_TO_CONNECT = 10


@dataclass(frozen=True)
class Running:
    seed: Annotated[int | None, option("N", "Repeat the run that printed this seed.")] = None
    level: Annotated[
        float, option("P", f"The intervals' coverage; {DEFAULT_LEVEL} by default.")
    ] = DEFAULT_LEVEL
    workers: Annotated[int | None, option("N", "Threads; by default one for each core.")] = None

    def keywords(self) -> dict[str, Any]:
        """As the library's functions take them."""
        return {"rng": self.seed, "level": self.level, "workers": self.workers}


@dataclass(frozen=True)
class LongRunning(Running):
    """For the tools whose runs can be long. It is entered for the length of the command."""

    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")] = (
        None
    )
    checkpoint: Annotated[
        str | None, option("FILE", "Keep the progress here, and go on from it.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        given = {"executor": self._client, "checkpoint": self.checkpoint}
        return super().keywords() | {name: value for name, value in given.items() if value}

    @functools.cached_property
    def _client(self) -> Any:
        if self.scheduler is None:
            return None
        try:
            from distributed import Client
            from distributed.comm import resolve_address
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install distributed") from None
        try:
            resolve_address(self.scheduler)  # A client with a malformed one takes long to close.
            client = Client(self.scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {self.scheduler!r}: {error}. Give the address "
                "that it printed, such as tcp://HOST:8786."
            ) from None
        if not client.nthreads():
            print("Waiting for the scheduler to have a worker.", file=sys.stderr)
        return self._exits.enter_context(client)

    @functools.cached_property
    def _exits(self) -> contextlib.ExitStack:
        return contextlib.ExitStack()

    def __enter__(self) -> None:
        if self.checkpoint is not None and threading.current_thread() is threading.main_thread():
            self._exits.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _stop)
            )

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._exits.close()
        is_stopped = isinstance(error, KeyboardInterrupt | SystemExit)
        if is_stopped and self.checkpoint is not None and as_path(self.checkpoint).exists():
            print("Stopped. Repeat the command to go on from its checkpoint.", file=sys.stderr)


def _stop(number: int, _: object) -> NoReturn:
    """A batch queue's warning unwinds the run, which saves it. A second must not cut that short."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)
