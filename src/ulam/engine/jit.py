"""Turns kernels and generated functions into machine code, through the disk cache."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from ulam.engine import cache
from ulam.engine.locks import fork_safe

F = TypeVar("F", bound=Callable[..., Any])

logger = logging.getLogger("ulam.compiler")

fork_safe(global_compiler_lock)

# Kernels allocate nothing, so they need no reference counts (_nrt), whose atomic operations
# would otherwise sit in every hot loop that passes an array to a helper.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """A loop that Python calls: compiled on first use, cached, and run without the GIL."""
    dispatcher = njit(function, nogil=True, **_OPTIONS)
    dispatcher._cache = _KernelCache(f"{function.__module__}.{function.__qualname__}")
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """A step that only kernels call."""
    return cast(F, njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


class _KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        self.name = name

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        stored = cache.read(f"{self.name}{signature}")
        if stored is None:
            logger.info("Compiling for this machine. This happens once.")
            return None
        return CompileResult._rebuild(context, *stored)

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        cache.write(f"{self.name}{signature}", compiled._reduce())


_compiled: dict[str, tuple[int, Any]] = {}


def compile_function(name: str, define: Callable[[ir.Module], None]) -> int:
    """The address of the function `name`, which `define` writes into a module unless it is cached.

    The name must determine the function.
    """
    if name not in _compiled:
        with global_compiler_lock:
            if name not in _compiled:
                library = _load_or_compile(name, define)
                _compiled[name] = library.get_pointer_to_function(name), library
    return _compiled[name][0]


def _load_or_compile(name: str, define: Callable[[ir.Module], None]) -> Any:
    codegen = cpu_target.target_context.codegen()
    if stored := cache.read(name):
        return codegen.unserialize_library(stored)
    library = codegen.create_library(name)
    library.enable_object_caching()
    module = library.create_ir_module(name)
    define(module)
    library.add_ir_module(module)
    library.finalize()
    cache.write(name, library.serialize_using_object_code())
    return library
