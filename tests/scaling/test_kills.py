import multiprocessing
import random
import signal
import subprocess
import sys
import time

import pytest
from command import as_json
from long_runs import CALLS, TOOLS, bits

import ulam
from ulam.engine import archive, journal

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs signals"),
]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "name",
    [
        *TOOLS,
        "fit, jackknife",
        "fit, Python",
        "fit, coverage",
        "bootstrap, studentized",
        "sample, Python",
    ],
)
def test_a_run_that_is_killed_at_twenty_moments_gives_the_same_bits(
    name, expected, tmp_path, monkeypatch
):
    # Half of the time goes in saving, so that many kills come in the middle of a write.
    for setting, value in {"SHORTEST_WAIT": 0, "_LONGEST_WAIT": 0, "WORK_PER_SAVE": 1}.items():
        monkeypatch.setattr(journal, setting, value)
    path, wanted, moments = tmp_path / "run.ulam", expected(name), random.Random(0)

    def life(seconds):
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=CALLS[name], kwargs={"checkpoint": path})).start()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        return process.exitcode

    start = time.monotonic()
    life(60)
    duration, kills = time.monotonic() - start, 0
    path.unlink()
    while kills < 20:  # Only those count that leave work half done.
        if life(moments.uniform(0, 0.7 * duration)):
            kills += path.exists() and not archive.read(path, "resume")["is_final"]
        if path.exists() and archive.read(path, "resume")["is_final"]:
            assert bits(ulam.load(path)) == wanted
            path.unlink()
    assert bits(CALLS[name](checkpoint=path)) == wanted


WORDS = ["volume", "x^2 + y^2 < 1", "x=0:1", "y=0:1", "--method", "darts", "-n", "1e12"]
COMMAND = """
import signal, ulam.cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
ulam.cli.main()
"""


def test_ctrl_c_and_a_queues_warning_save_the_checkpoint(tmp_path):
    path, made = tmp_path / "run.ulam", []
    for sign in (signal.SIGINT, signal.SIGTERM):
        words = [*WORDS, "--checkpoint", path]
        old = path.exists() and path.stat().st_ino
        with subprocess.Popen(
            [sys.executable, "-c", COMMAND, *words], stderr=subprocess.PIPE
        ) as process:
            try:
                while not path.exists() or path.stat().st_ino == old:
                    assert process.poll() is None
                    time.sleep(0.01)
                made.append(ulam.load(path).n)
                time.sleep(0.2)
                process.send_signal(sign)
                _, errors = process.communicate(timeout=10)
            finally:
                process.kill()
        assert process.returncode == 128 + sign
        assert b"Repeat the command" in errors
        assert b"Traceback" not in errors
        made.append(ulam.load(path).n)
    assert made == sorted(set(made))
    assert ulam.load(path).value == pytest.approx(0.785398, abs=5 * ulam.load(path).error)


def test_a_file_size_limit_leaves_the_last_checkpoint_whole(tmp_path):
    path, limit = tmp_path / "run.ulam", 3 * 10**6
    script = f"""
import resource, ulam.cli, ulam.engine.journal as journal
journal.SHORTEST_WAIT = journal._LONGEST_WAIT = journal.WORK_PER_SAVE = 0
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
ulam.cli.main()
"""
    words = ["sample", "-x^2", "x=0", "-n", "20000", "--seed", "1"]
    run = subprocess.run(
        [sys.executable, "-c", script, *words, "--checkpoint", path], capture_output=True
    )
    assert run.returncode == 2
    assert b"too large" in run.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert as_json(*words, "--checkpoint", path) == as_json(*words)
