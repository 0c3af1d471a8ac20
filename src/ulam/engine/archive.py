"""The container of saved results and checkpoints: a ZIP of one JSON document and .npy arrays.

The document has named sections, and a reader decodes only those that it asks for.
docs/saved-files.md describes the format.
"""

import contextlib
import functools
import json
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ulam.engine.codec import ARRAY_KINDS, Decoder, Encoder, Upgrade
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


def current_version() -> int:
    return len(UPGRADES) + 1


def write(path: FilePath, **sections: Any) -> None:
    """Each section is a tree of what `engine/codec.py` can encode. A failure changes nothing."""
    encode = Encoder()
    header = {"format": FORMAT, "version": current_version(), "ulam": __version__}
    document = json.dumps(header | encode(sections), allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
        for name, array in encode.arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: FilePath, section: str, *, lasting_only: bool = False) -> Any:
    """One section of a file, or None if it has no such section."""
    path = as_path(path)
    with _opened(path) as archive:
        document = _document(archive, path)
        upgrades = UPGRADES[document["version"] - 1 :]
        array = functools.cache(functools.partial(_array, archive))
        return Decoder(array, upgrades, lasting_only)(document.get(section))


class _Refusal(InputError):
    """Says all that there is to say about a file."""


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Take any failure as damage to the file. Its readers raise a dozen kinds of exception."""
    try:
        yield
    except _Refusal:
        raise
    except Exception as error:
        cause = str(error.args[0] if error.args else type(error).__name__)[:200].rstrip(".")
        raise _Refusal(
            f"{str(path)!r} is damaged or cut short ({cause}). Use another copy, or repeat the run."
        ) from error


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
    with file, blaming(path):
        start = file.read(2)
        if start[:1] == b"{":
            raise _foreign(path, "It is JSON, which holds too little to be opened as a result. ")
        if not b"PK".startswith(start):
            raise _foreign(path)
        with zipfile.ZipFile(file) as archive:
            yield archive


def _foreign(path: Path, aside: str = "") -> _Refusal:
    return _Refusal(
        f"{str(path)!r} is not a saved result. {aside}Write one with --save or result.save()."
    )


def _document(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    if _DOCUMENT not in archive.namelist():
        raise _foreign(path)
    size = sum(member.file_size for member in archive.infolist())
    size += _BYTES_PER_CHARACTER * archive.getinfo(_DOCUMENT).file_size
    try:
        require_memory(f"Opening {str(path)!r}", size / 8, "Open it on a larger one.")
    except InputError as error:
        raise _Refusal(error) from None
    document = json.loads(archive.read(_DOCUMENT))
    if document.get("format") != FORMAT:
        raise _foreign(path)
    if type(version := document["version"]) is not int or version < 1:
        raise ValueError("it has no version")
    if version > current_version():
        raise _Refusal(
            f"{str(path)!r} was saved by a later Ulam, {str(document.get('ulam'))[:20]}, in format "
            f"{version}. This is {__version__}, which reads up to format {current_version()}. "
            "Upgrade with: pip install --upgrade ulam"
        )
    return document


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        # NumPy allocates whatever the header says, so that is checked first.
        npy.read_magic(member)
        shape, _, dtype = npy.read_array_header_1_0(member)
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if dtype.kind not in ARRAY_KINDS or size != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not the array of numbers that it claims to be")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
