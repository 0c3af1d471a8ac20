"""The per-user disk cache of machine code. A missing, read-only or damaged one costs only time."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.registry import cpu_target

_DIGEST_SIZE = hashlib.sha256().digest_size


def read(key: str) -> Any | None:
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    digest, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
    # Damaged machine code would crash the process rather than raise.
    return pickle.loads(payload) if hashlib.sha256(payload).digest() == digest else None


def write(key: str, compiled: object) -> None:
    # Numba hands over compiled code as Python objects, and pickles them in its own cache too.
    payload = pickle.dumps(compiled)
    path = _path(key)
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _path(key: str) -> Path:
    root = os.environ.get("ULAM_CACHE_DIR") or platformdirs.user_cache_dir("ulam")
    return Path(root, _build(), hashlib.sha256(key.encode()).hexdigest()[:32])


@functools.cache
def _build() -> str:
    """Names all that machine code depends on. Numba's own cache misses edits to callees."""
    cpu = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(f"{sys.version}{numba.__version__}{llvmlite.__version__}{cpu}".encode())
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]
