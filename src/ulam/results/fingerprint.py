"""A hash of the numbers behind a result, worked out only when it is asked for."""

import functools
import hashlib
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ulam.engine.codec import stored


class Fingerprint:
    """Holds a tool's own copies of the data, which nothing alters. A None is passed over."""

    def __init__(self, *arrays: ArrayLike | None) -> None:
        self._arrays = [array for array in arrays if array is not None]

    @functools.cached_property
    def sha256(self) -> str:
        """Of each array's shape and then its values, as little-endian 64-bit numbers."""
        digest = hashlib.sha256()
        for array in self._arrays:
            digest.update(np.array(np.shape(array), "<i8").data)
            digest.update(np.ascontiguousarray(array, "<f8").data)
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, str]:
        """Pickled or saved, a result keeps the hash and not the data."""
        return {"sha256": self.sha256}


@stored("fingerprint", stands_for=Fingerprint)
class _Saved(NamedTuple):
    sha256: str

    @classmethod
    def of(cls, fingerprint: Fingerprint) -> Self:
        return cls(fingerprint.sha256)

    def restored(self) -> Fingerprint:
        fingerprint = Fingerprint()
        fingerprint.sha256 = self.sha256
        return fingerprint
