import hashlib
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from command import as_json, ulam
from pages import Html

from ulam import load

DATA = "x,y,sky\n" + "".join(f"{k},{2 * k + k * k % 5},{'aab'[k * k % 7 % 3]}\n" for k in range(40))
COMMANDS = {
    "fit": ["fit", "it's data.csv", "y ~ a + b*x", "-n", 199],
    "estimate": ["estimate", "it's data.csv", "mean(y - 2*x)", "-n", 199],
    "integrate": ["integrate", "-x^2", "x=0:1", "-n", 4096],
    "volume": ["volume", "x^2 + y^2 < 1", "x=-1:1", "y=-1:1", "-n", 4096],
    "draw": ["draw", "normal(1, 2)", "--summary"],
    "propagate": ["propagate", "-n", 2000, "--", "-F/p", "F=5+-0.5", "p=1+-0.05"],
    "markov": ["markov", "it's data.csv", "--sequence", "sky"],
    "sample": ["sample", "-x^2/2", "x=0", "-n", 500],
}
ESTIMATE = ["estimate", "data.csv", "mean(y)"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "it's data.csv"):
        Path(name).write_text(DATA)


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr("ulam.read_table", lambda *_, **__: pytest.fail("The work began."))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_output_and_the_command_that_repeats_it(name):
    subcommand, *rest = COMMANDS[name]
    files = ["--plot", "a.pdf", "--report", "a.html"]
    first = ulam(subcommand, "--json", *files, *rest)
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")
    page = Html(Path("a.html").read_text("utf-8"))
    assert page.count("img") >= 1
    if "it's data.csv" in rest:
        digest = hashlib.sha256(Path("data.csv").read_bytes()).hexdigest()
        assert page.record["File it's data.csv"] == f"SHA-256 {digest}"

    program, *words = shlex.split(page.record["Command"])
    assert (program, words.count("--seed")) == ("ulam", 1)
    assert ulam(*(word for word in words if word not in files)).stdout == first.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_latex_is_that_of_the_saved_result(name):
    subcommand, *rest = COMMANDS[name]
    assert ulam(subcommand, "--latex", "--save", "a", *rest).stdout == load("a").to_latex()


def test_a_seed_that_was_given_is_not_added_again():
    ulam("draw", "normal(0, 1)", "--seed=0", "--report", "a.html")
    command = Html(Path("a.html").read_text("utf-8")).record["Command"]
    assert command == "ulam draw 'normal(0, 1)' --seed=0 --report a.html"


def test_draws_are_still_listed_beside_the_files():
    listed = ulam("draw", "normal(0, 1)", "-n", 5, "--save", "a.ulam").stdout.split()
    assert load("a.ulam").value == pytest.approx(sum(map(float, listed)) / 5)
    assert "draws" not in as_json("draw", "normal(0, 1)", "--summary")


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize("flag", ["--save", "--report", "--plot"])
@pytest.mark.parametrize("path", ["data.png", "./sub/../data.png", "soft.png", "hard.png"])
def test_no_output_overwrites_the_table(flag, path):
    Path("sub").mkdir()
    table = Path("data.csv").rename("data.png")
    Path("soft.png").symlink_to(table)
    Path("hard.png").hardlink_to(table)
    run = ulam("estimate", table, "mean(y)", flag, path)
    assert run.exit_code == 2
    assert "would overwrite the input 'data.png'" in run.stderr
    assert table.read_text() == DATA


@pytest.mark.parametrize(
    "words", [["markov", "in.py"], ["sample", "in.py:f", "x=0"], ["show", "in.py"]]
)
def test_no_output_overwrites_a_matrix_a_model_or_a_saved_result(words):
    Path("in.py").write_text("raise SystemExit(9)")
    run = ulam(*words, "--report", "in.py")
    assert run.exit_code == 2
    assert "would overwrite the input" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_no_output_overwrites_the_file_on_standard_input():
    words = [sys.executable, "-m", "ulam", "estimate", "-", "mean", "--save", "data.csv"]
    with Path("data.csv").open() as table:
        run = subprocess.run(words, stdin=table, capture_output=True, text=True)
    assert "would overwrite the input" in run.stderr
    assert Path("data.csv").read_text() == DATA


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--plot", "a.png", "--report", "./a.png"], "--plot and --report both write"),
        (["--save", "link", "--report", "a.html"], "--report and --save both write"),
        (["--save", "a", "--checkpoint", "a"], "--save and --checkpoint both write"),
        (["--checkpoint", "data.csv"], "would overwrite the input"),
        (["--report", "nowhere/a.html"], "Create its folder"),
        (["--save", "data.csv/a"], "Create its folder"),
        (["--save", "."], "It is a folder"),
        (["--save", "results/"], "It is a folder"),
        (["--report", "-"], "name of a file"),
        (["--save", "a" * 5000], "too long"),
        (["--plot", "a.docx"], "End it in .png, .pdf"),
        (["--plot", "a"], "End it in .png, .pdf"),
        (["--json", "--latex"], "Choose one"),
    ],
    ids=lambda value: " ".join(value)[:40] if isinstance(value, list) else "",
)
def test_refusals_come_before_the_work(options, complaint):
    Path("link").symlink_to("a.html")
    run = ulam(*ESTIMATE, *options)
    assert (run.exit_code, run.stdout) == (2, "")
    assert complaint in run.stderr


def test_a_figure_that_fails_loses_neither_the_old_file_nor_the_run(monkeypatch):
    Path("a.png").write_text("old")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ulam(*ESTIMATE, "--plot", "a.png", "--save", "a.ulam")
    assert Path("a.png").read_text() == "old"
    assert load("a.ulam").names == ["mean(y)"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_show_reads_a_pipe_and_reports_a_full_disk_under_its_output():
    ulam(*ESTIMATE, "--save", "a.ulam")
    words = [sys.executable, "-m", "ulam", "show", "-", "--save", "b.ulam"]
    saved = Path("a.ulam").read_bytes()
    with Path("/dev/full").open("w") as full:
        run = subprocess.run(words, input=saved, stdout=full, stderr=subprocess.PIPE)
    assert run.returncode == 2
    assert run.stderr.startswith(b"Error: Cannot write the output: No space")
    assert run.stderr.count(b"\n") == 1
    assert Path("b.ulam").read_bytes() == saved
