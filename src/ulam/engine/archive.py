"""The container of saved results and checkpoints: a ZIP of one JSON document and .npy arrays.

The document has named sections, and a reader decodes only those that it asks for.
docs/saved-files.md describes the format.
"""

import contextlib
import functools
import io
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ulam.engine.codec import ARRAY_KINDS, Decoder, Encoder, UnknownType, Upgrade
from ulam.engine.files import FilePath, as_path, replacing
from ulam.engine.memory import require_memory
from ulam.errors import InputError
from ulam.version import __version__

FORMAT = "ulam-archive"
UPGRADES: list[Upgrade] = []
"""The first leads from version 1 of the format to version 2, and so on."""

_DOCUMENT = "ulam.json"
_BYTES_PER_CHARACTER = 32
"""The most that JSON takes once parsed."""
_SYMPTOMS: dict[type, str] = {
    zipfile.BadZipFile: "its index or a checksum is wrong",
    EOFError: "a part ends early",
    KeyError: "a part is missing",
}


class _Refusal(InputError):
    """Says all that there is to say about a file."""


def current_version() -> int:
    return len(UPGRADES) + 1


def write(path: FilePath, **sections: Any) -> None:
    """Each section is a tree of what `engine/codec.py` can encode. A failure changes nothing."""
    encode = Encoder()
    tree = encode(sections)
    try:  # What cannot be read back must be found now, while it is still in memory.
        Decoder(encode.arrays.__getitem__)(tree)
    except ValueError as error:
        raise InputError(f"This cannot be saved: {error}.") from None
    header = {"format": FORMAT, "version": current_version(), "ulam": __version__}
    document = json.dumps(header | tree, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for name, array in encode.arrays.items():
            is_large = array.nbytes > 2**30
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(
    path: FilePath,
    section: str,
    *,
    lasting_only: bool = False,
    check: Callable[[Any], None] | None = None,
) -> Any:
    """One section of a file, or None if it has none. Whatever `check` raises counts as damage."""
    path = as_path(path)
    with _opened(path) as archive:
        document = _document(archive, path)
        array = functools.cache(functools.partial(_array, archive))
        decode = Decoder(array, UPGRADES[document["version"] - 1 :], lasting_only)
        try:
            found = decode(document.get(section))
        except UnknownType as name:
            raise _too_new(path, document, f"holds an unknown type, {str(name)[:40]!r}") from None
        if check:
            check(found)
        return found


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    try:
        start = file.read(2)
        if start[:1] == b"{":
            raise _foreign(path, "It is JSON, as --json prints, which holds only a summary. ")
        if not b"PK".startswith(start):
            raise _foreign(path)
        with zipfile.ZipFile(file if file.seekable() else io.BytesIO(start + file.read())) as found:
            yield found
    except _Refusal:
        raise
    except Exception as error:  # ZIP, zlib, JSON and NumPy raise a dozen kinds between them.
        cause = _SYMPTOMS.get(type(error)) or str(error)[:200].rstrip(".")
        raise InputError(
            f"{str(path)!r} is damaged or cut short: {cause}. Use another copy, or repeat the run."
        ) from error
    finally:
        file.close()


def _foreign(path: Path, aside: str = "") -> _Refusal:
    return _Refusal(
        f"{str(path)!r} is not a saved result. {aside}Write one with --save or result.save()."
    )


def _too_new(path: Path, document: dict[str, Any], cause: str) -> _Refusal:
    return _Refusal(
        f"{str(path)!r} {cause}. It was saved by Ulam {str(document.get('ulam'))[:20]!r}, and this "
        f"is {__version__!r}. Upgrade Ulam to open it."
    )


def _document(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _DOCUMENT not in archive.namelist():
        raise _foreign(path)
    members, length = archive.infolist(), archive.getinfo(_DOCUMENT).file_size
    # Python unpacks no more than it is asked for with these two alone.
    if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is packed by another method than deflate")
    size = sum(member.file_size for member in members) + _BYTES_PER_CHARACTER * length
    try:
        require_memory(f"Opening {str(path)!r}", size / 8, "Open it on a larger machine.")
    except InputError as error:
        raise _Refusal(error) from None
    with archive.open(_DOCUMENT) as member:
        document = json.loads(member.read(length))
    if document.get("format") != FORMAT:
        raise _foreign(path)
    if type(version := document.get("version")) is not int or not 0 < version < 10**6:
        raise ValueError("it has no version")
    if version > current_version():
        raise _too_new(path, document, f"is in a later format, version {version}")
    return document


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        # NumPy allocates whatever the header says, so that is checked first.
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not in version 1.0 of NumPy's format")
        shape, _, dtype = npy.read_array_header_1_0(member)
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in ARRAY_KINDS or size != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not the array of numbers that it claims to be")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)
