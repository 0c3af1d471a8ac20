"""The file in which a run keeps its journal. Only the call that wrote it may go on with it."""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ulam.engine import archive
from ulam.engine.files import FilePath, as_path, require_writable
from ulam.engine.fingerprints import describe, fingerprints, objects_in
from ulam.engine.journal import Journal, Record, RunError
from ulam.engine.seeds import Rng, choose_seed
from ulam.engine.users_noise import Generators, is_generator
from ulam.errors import InputError
from ulam.version import __version__

Result = TypeVar("Result")

_REMEDY = "It is left as it is. Name another file, or delete it to start afresh."


def run_with_checkpoint(
    run: Callable[[int, Journal], Result],
    path: FilePath,
    rng: Rng,
    subjects: Callable[[], Mapping[str, Any]],
    sections: Callable[[Result, bool], Mapping[str, Any]],
) -> Result:
    """Call `run` with its seed and journal, and save that now and then, and however it ends.

    `subjects` gives all that the answer depends on, by the names that a message should use.
    `sections` gives those of a saved result, from the result so far and whether it is final.
    """
    # In full, since the user's function may change the working directory.
    path, seed = as_path(path).absolute(), choose_seed(rng)
    with _held(path):
        # What a few calls of the function change is its working state, and not its data.
        identity = _agreeing(fingerprints(subjects()), fingerprints(watched := subjects()))
        records: list[Record] = []
        if (earlier := _read(path)) is not None:
            identity = _require_same(path, earlier["identity"], identity)
            if rng is not None and earlier["seed"] != seed:
                raise InputError(
                    f"{str(path)!r} is the checkpoint of a run with seed {earlier['seed']}. Give "
                    "that seed or none to resume it, or name another file."
                )
            seed, records = earlier["seed"], earlier["steps"]
        is_final, was_final = False, earlier is not None and earlier["is_final"]

        def save(result: Result | None, steps: list[Record]) -> None:
            nonlocal identity
            identity = _agreeing(identity, fingerprints(watched))
            resume = {"seed": seed, "identity": identity, "steps": steps, "is_final": is_final}
            shown = {} if result is None else sections(result, is_final)
            try:
                archive.write(path, **shown, resumable_by=__version__, resume=resume)
            except InputError as error:
                kept = " The last checkpoint is whole: repeat the call to go on from it."
                raise RunError(f"{error}{kept * path.exists()}") from None

        journal = Journal(records, save)
        if not was_final:
            require_writable(path)
        if records and not was_final:
            generators = Generators(filter(is_generator, objects_in(watched)))
            subjects()  # It calls the function, which shows which of them it draws from.
            generators.reseed_those_used()
        try:
            result = run(seed, journal)
        except BaseException:
            if not journal.is_saved:
                journal.save()
            raise
        is_final = True
        if not (was_final and journal.is_saved):
            journal.save(result)
        return result


def _agreeing(one: Mapping[str, str], other: Mapping[str, str]) -> dict[str, str]:
    return {part: digest for part, digest in one.items() if other.get(part) == digest}


def _read(path: Path) -> Any:
    if not path.exists():
        return None
    # The version has a section to itself, as another's steps may hold types that this one lacks.
    try:
        version = archive.read(path, "resumable_by") if path.is_file() else None
        if version == __version__:
            return archive.read(path, "resume")
    except InputError as error:
        cause = str(error).partition(". ")[0]
        raise InputError(f"The checkpoint cannot be resumed: {cause}. {_REMEDY}") from None
    if version is None:
        raise InputError(f"{str(path)!r} is not a checkpoint. {_REMEDY}")
    raise InputError(
        f"{str(path)!r} is a checkpoint of Ulam {str(version)[:20]}, and this is {__version__}. "
        "Resume it with that version, open its result with ulam.load, or name another file."
    )


def _require_same(path: Path, stored: Mapping[str, str], now: Mapping[str, str]) -> dict[str, str]:
    for part, digest in stored.items():
        if now.get(part, digest) != digest:
            raise InputError(
                f"{str(path)!r} is the checkpoint of another run, which differs in "
                f"{describe(part, digest)}. {_REMEDY}"
            )
    return _agreeing(stored, now)


@contextlib.contextmanager
def _held(path: Path) -> Iterator[None]:
    """Keep other runs off the path.

    SQLite's lock works on every system and between threads. It ends with its process, and is not
    inherited by forked workers, which may outlive a run that is killed.
    """
    target = Path(os.path.realpath(path))
    lock = target.parent / f".{target.name}.lock"
    with contextlib.ExitStack() as stack:
        try:
            holder = stack.enter_context(contextlib.closing(sqlite3.connect(lock, timeout=0.5)))
            holder.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            # After any other failure, either writing will say why, or the disk has no locks.
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"Another run is using the checkpoint {str(path)!r}. Wait for it to end, or "
                    "name another file."
                ) from None
        try:
            yield
        finally:
            stack.close()
            with contextlib.suppress(OSError):
                lock.unlink()
