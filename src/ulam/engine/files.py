"""Writes a file all at once or not at all. Every output goes through here."""

import contextlib
import errno
import io
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from ulam.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

_REMEDIES = {
    errno.ENOENT: "Create its folder first.",
    errno.ENOTDIR: "Create its folder first.",
    errno.EISDIR: "Name a file inside it.",
    errno.ENOSPC: "Free some space, or choose another disk.",
}


def as_path(path: FilePath) -> Path:
    """The path that a user gave, with ``~`` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in (text := os.fsdecode(path)) or not text:
        raise InputError(f"Give the name of a file, not {path!r}.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's own raises on "~name".


@contextlib.contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file to fill, which takes the place of `path` only if the block ends well.

    A symbolic link is followed, and an old file's permissions are kept. A pipe or a device, such
    as /dev/stdout, cannot be replaced, so it is sent the finished bytes.
    """
    target = as_path(path)
    try:
        if os.fsdecode(path).endswith(("/", os.sep)) or target.is_dir():
            raise IsADirectoryError(errno.EISDIR, "It is a folder")
        old = target.stat() if target.exists() else None
        stream = _standard_stream(old) if old else None
        if old is None or (stream is None and stat.S_ISREG(old.st_mode)):
            yield from _replace(Path(os.path.realpath(target)), old)
        else:
            yield (finished := io.BytesIO())
            print(end="", flush=True)  # What was printed comes first.
            with open(stream or target, "wb", closefd=stream is None) as file:
                file.write(finished.getbuffer())
    except OSError as error:
        raise cannot_write(repr(os.fsdecode(path)), error) from None


def cannot_write(what: str, error: OSError) -> InputError:
    remedy = _REMEDIES.get(error.errno or 0, "Choose another place.")
    return InputError(f"Cannot write {what}: {error.strerror or error}. {remedy}")


class _Rehearsal(Exception):
    pass


def require_writable(path: FilePath) -> None:
    """Before any work is done, begin to write it and then give up."""
    with contextlib.suppress(_Rehearsal), replacing(path):
        raise _Rehearsal


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def _standard_stream(status: os.stat_result) -> int | None:
    """Replacing the file to which output is redirected would lose what is printed."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _replace(target: Path, old: os.stat_result | None) -> Iterator[BinaryIO]:
    # The system would allow it, since only the folder is written to.
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "It is read-only")
    partial = target.with_name(f".ulam-{secrets.token_hex(8)}.partial")
    mode = 0o600 if old else 0o666
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            # Some file systems have no groups or modes, and Windows has no chown.
            with contextlib.suppress(OSError, AttributeError):
                os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            with contextlib.suppress(OSError):
                partial.chmod(stat.S_IMODE(old.st_mode))
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
