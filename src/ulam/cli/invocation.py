"""What one command reads and writes. It keeps an output from taking another file's place."""

import contextlib
import errno
import hashlib
import itertools
import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ulam.engine.files import FilePath, as_path, cannot_write, require_writable
from ulam.errors import InputError

_OUTPUT_OPTIONS = ("plot", "report", "save", "checkpoint")

current: ContextVar["Invocation"] = ContextVar("invocation")


class Invocation:
    """`words` are the subcommand and its arguments as typed, and `options` their parsed values."""

    def __init__(self, words: Sequence[str], options: Mapping[str, Any]) -> None:
        self._words, self._options = words, options
        self._outputs = {
            f"--{name}": options[name] for name in _OUTPUT_OPTIONS if options.get(name) is not None
        }
        self._inputs: dict[str, str] = {}

    @contextlib.contextmanager
    def running(self, files: Sequence[str]) -> Iterator[None]:
        """Refuse bad outputs before any work. Of the options in `files`, the rest are inputs."""
        for flag, path in self._outputs.items():
            if path == "-":
                raise InputError(f"{flag} takes the name of a file, not '-'.")
            require_writable(path)
        for (flag, path), (other, twin) in itertools.combinations(self._outputs.items(), 2):
            if _is_same(path, twin):
                raise InputError(f"{flag} and {other} both write {twin!r}. Rename one.")
        for option in files:
            if option not in _OUTPUT_OPTIONS and self._options[option] is not None:
                self.reads(str(self._options[option]))
        token = current.set(self)
        try:
            with _minding_standard_output():
                yield
        finally:
            current.reset(token)

    def reads(self, name: str) -> None:
        """Note an input, before it is read. It is ``-`` for standard input."""
        source = input_path(name)
        if not os.path.isfile(source):  # noqa: PTH113 - Path's own raises on a name too long.
            return  # A pipe can be read only once, and the reader reports a missing file.
        for flag, path in self._outputs.items():
            if _is_same(source, path):
                raise InputError(
                    f"{flag} {path!r} would overwrite the input {name!r}. Choose another name."
                )
        if "--report" in self._outputs and name not in ("-", *self._inputs):
            with contextlib.suppress(OSError), source.open("rb") as file:
                self._inputs[name] = hashlib.file_digest(file, "sha256").hexdigest()

    def record(self, seed: int | None) -> dict[str, str]:
        """For a report: the command that repeats the run, and each input's hash."""
        words = ["ulam", *self._words]
        if seed is not None and self._options.get("seed", seed) is None:
            end = words.index("--") if "--" in words else len(words)
            words[end:end] = ["--seed", str(seed)]
        files = {f"File {name}": f"SHA-256 {digest}" for name, digest in self._inputs.items()}
        return {"Command": shlex.join(words), **files}


def input_path(name: str) -> Path:
    return as_path("/dev/stdin" if name == "-" else name)


def reads(name: str) -> str:
    """The name of an input file, once the running command has made sure to spare it."""
    current.get().reads(name)
    return name


@contextlib.contextmanager
def _minding_standard_output() -> Iterator[None]:
    """It too may go to a full disk."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        with contextlib.suppress(OSError):
            sys.stdout.close()  # Or Python would try again as it exits.
        raise cannot_write("the output", error) from None


def _is_same(first: FilePath, second: FilePath) -> bool:
    one, other = as_path(first), as_path(second)
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)
    paths = [os.path.realpath(path) for path in (one, other)]
    # The usual disks of macOS and Windows ignore case.
    return len(set(map(str.casefold, paths) if sys.platform != "linux" else paths)) == 1
