import os
import subprocess
import sys

import pytest

from ulam.engine import cache

BOOTSTRAP = """
import logging, ulam
logging.basicConfig(level=logging.INFO)
fit = ulam.fit("a*exp(k*x)", [0, 1, 2, 3, 4], [1.1, 1.9, 4.2, 7.8, 16.3], p0=[1, 1])
print(fit.bootstrap(999, rng=1).replicates.sum().hex())
"""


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


@pytest.mark.slow
def test_processes_share_an_empty_cache_and_the_next_compiles_nothing(folder):
    def start():
        command = [sys.executable, "-c", BOOTSTRAP]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=os.environ, text=True, **pipes)

    first = [process.communicate() for process in [start() for _ in range(3)]]
    entries = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    later = start().communicate()
    assert any("Compiling" in errors for _, errors in first)
    assert {output for output, _ in first} == {later[0]} != {""}
    assert later[1] == ""
    assert entries == {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
