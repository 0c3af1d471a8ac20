"""An output is written whole or not at all."""

import os
import stat
import subprocess
import sys
import threading

import pytest

from ulam import InputError
from ulam.engine.files import replacing, write_text

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and modes")


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    return path


def python(code, *arguments, **options):
    prelude = "import os, sys; from ulam.engine.files import *\n"
    return subprocess.run([sys.executable, "-c", prelude + code, *arguments], **options)


def test_an_interruption_leaves_the_old_file_and_no_other(old):
    def interrupted():
        with replacing(old) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


@on_linux
def test_a_disk_that_fills_leaves_the_old_file_and_no_other(old):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    run = python(f"{limit}; write_text(sys.argv[1], 'x' * 5000)", old, capture_output=True)
    assert b"InputError: Cannot write" in run.stderr
    assert (old.read_text(), list(old.parent.iterdir())) == ("old", [old])


@on_linux
def test_a_killed_writer_leaves_the_old_file(old):
    code = "with replacing(sys.argv[1]) as f: f.write(b'new'); f.flush(); os.kill(os.getpid(), 9)"
    assert python(code, old).returncode == -9
    assert old.read_text() == "old"


@on_linux
def test_links_and_permissions_are_kept(old):
    old.chmod(0o640)
    (link := old.with_name("link")).symlink_to(old.name)
    write_text(link, "new")
    assert (link.is_symlink(), old.read_text()) == (True, "new")
    assert stat.S_IMODE(old.stat().st_mode) == 0o640


def test_a_new_file_has_the_usual_permissions_and_any_name(old):
    write_text(new := old.with_name("n" * 255), "±")
    assert (new.stat().st_mode, new.read_text("utf-8")) == (old.stat().st_mode, "±")


def test_a_read_only_file_is_not_replaced(old):
    old.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write_text(old, "new")
    assert old.read_text() == "old"


def test_refusals_give_the_remedy(tmp_path):
    with pytest.raises(InputError, match="Create its folder"):
        write_text(tmp_path / "absent" / "out.txt", "new")
    for folder in (tmp_path, f"{tmp_path}/results/"):
        with pytest.raises(InputError, match="Name a file inside it"):
            write_text(folder, "new")
    assert list(tmp_path.iterdir()) == []


@on_linux
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_text, args=[pipe, "new"], daemon=True).start()
    assert (pipe.read_text(), pipe.is_fifo()) == ("new", True)


@on_linux
def test_standard_output_keeps_what_was_printed_to_it(old):
    with old.open("a") as log:
        python("print(1); write_text('/dev/stdout', '2'); print(3)", stdout=log, check=True)
    assert old.read_text() == "old1\n23\n"
