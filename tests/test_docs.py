"""The examples in the manual, the docstrings and `examples/` run."""

import doctest
import importlib
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import ulam
from ulam.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_in_a_page(page):
    script = Path("page.py")
    script.write_text("\n".join(blocks(page, "python")), "utf-8")
    runpy.run_path(str(script))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands_in_a_page_print_what_it_shows(page):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ ulam (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            run = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
            assert run.exit_code == 0, run.output
            assert shown in run.stdout


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_scripts(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_docstrings():
    modules = {getattr(ulam, name).__module__ for name in ulam.__all__ if name != "__version__"}
    outcomes = [doctest.testmod(importlib.import_module(module)) for module in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0
