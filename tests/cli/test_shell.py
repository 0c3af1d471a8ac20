"""`--version`, the list of subcommands, and completion as bash runs it."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from command import ulam

from ulam import __version__

# The arguments are the words on the line, of which the last is being completed.
PRESS_TAB = """
eval "$(ulam --show-completion; true)"
COMP_WORDS=(ulam "$@") COMP_CWORD=$#
_ulam_completion ulam
echo "${COMPREPLY[@]}"
"""


def test_the_version():
    assert ulam("--version").stdout == f"ulam {__version__}\n"


def test_no_summary_of_a_subcommand_is_cut_off():
    listing = ulam("--help").stdout.partition("Commands:")[2]
    assert "compare its errors by several methods." in " ".join(listing.split())
    assert "..." not in listing


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["in"], ["integrate"]),
        (["--version", "pro"], ["propagate"]),
        (["fit", "a.csv", '"y ~ a*x"', "--sig"], ["--sigma", "--sigma-of"]),
        (["integrate", '"-sin(x)"', "x", "=", "0", ":", "1", "--me"], ["--method"]),
        (["sample", "-h^2", "--dr"], ["--draws"]),
        (["fit", "exam"], []),  # With no offer, bash completes a file's name.
    ],
)
def test_completion_in_bash(tmp_path, words, offered):
    program, imports = tmp_path / "ulam", tmp_path / "imports"
    python = shlex.join([sys.executable, "-X", "importtime", "-m", "ulam"])
    program.write_text(f'#!/bin/sh\nexec {python} "$@" 2>>{shlex.quote(str(imports))}\n')
    program.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-c", PRESS_TAB, "bash", *words], env=environment)
    assert output.decode().split() == offered
    loaded = {line.rpartition("|")[2].strip() for line in imports.read_text().splitlines()}
    assert loaded & {"typer", "numpy", "scipy", "numba", "pandas"} == {"typer"}
