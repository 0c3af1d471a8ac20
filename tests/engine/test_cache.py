import os
import subprocess
import sys

import pytest

from ulam.engine import cache

# It needs kernels and a compiled graph.
DRAW = """
import logging, ulam
logging.basicConfig(level=logging.INFO)
print(ulam.draw(ulam.FromQuantiles("u*sqrt(u)"), 999, rng=1).sum().hex())
"""
# No permission stops root, but with this limit every write to a file fails.
READ_ONLY = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ULAM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-2] + b"!."])
def test_a_damaged_entry_is_a_miss(folder, damage):
    cache.write("key", ["machine code"])
    assert cache.read("key") == ["machine code"]
    (entry,) = (path for path in folder.rglob("*") if path.is_file())
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.read("key") is None


def test_a_cache_that_cannot_be_written_is_no_error(folder):
    folder.write_text("a file in the way")
    cache.write("key", 1)
    assert cache.read("key") is None


def start(preamble=""):
    command = [sys.executable, "-c", preamble + DRAW]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ, text=True, **pipes)


def entries(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_eight_processes_share_an_empty_cache_and_the_next_compiles_nothing(folder):
    first = [process.communicate() for process in [start() for _ in range(8)]]
    written = entries(folder)
    later = start().communicate()
    assert any("Compiling" in errors for _, errors in first)
    assert {output for output, _ in first} == {later[0]} != {""}
    assert later[1] == ""
    assert entries(folder) == written


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no resource limits")
def test_a_read_only_or_damaged_cache_changes_no_result(folder):
    output, errors = start(READ_ONLY).communicate()
    assert "Compiling" in errors
    assert not entries(folder)
    assert start().communicate()[0] == output != ""
    assert start(READ_ONLY).communicate() == (output, "")

    for k, (path, contents) in enumerate(entries(folder).items()):
        middle = len(contents) // 2
        path.write_bytes(contents[:middle] + (b"\xff" * 64 + contents[middle + 64 :]) * (k % 2))
    assert start(READ_ONLY).communicate() == (output, errors)
    assert start().communicate() == (output, errors)
    assert start().communicate() == (output, "")
