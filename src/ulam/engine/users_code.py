"""Tells the user's own code from that of installed libraries."""

import functools
import site
import sys
import sysconfig
from pathlib import Path


def is_users(module_name: str | None) -> bool:
    """Whether a module is a script, a notebook or a source file that is not installed."""
    module = sys.modules.get(module_name or "")
    if module is None or module_name == "__main__":
        return True
    file = vars(module).get("__file__")
    return isinstance(file, str) and file.endswith(".py") and not _is_installed(file)


@functools.cache
def _is_installed(file: str) -> bool:
    ulam = str(Path(__file__).parent.parent)
    homes = [
        ulam,
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    return any(Path(file).resolve().is_relative_to(Path(home).resolve()) for home in homes)
