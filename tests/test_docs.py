"""The examples in the manual and the docstrings run, and the reference is complete."""

import doctest
import importlib
import math
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import special, stats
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


def test_docstrings():
    modules = {getattr(ulam, name).__module__ for name in ulam.__all__ if name != "__version__"}
    outcomes = [doctest.testmod(importlib.import_module(module)) for module in modules]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0


def test_the_reference_covers_every_public_name():
    listed = re.findall(r"^::: ulam\.(\w+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
    assert sorted([*listed, "__version__"]) == sorted(ulam.__all__)
    assert [name for name in listed if not getattr(ulam, name).__doc__] == []


def rewrites():
    page = (ROOT / "docs/functions.md").read_text("utf-8")
    table = page.partition("| In place of | Write |")[2].partition("\n\n")[0]
    return re.findall(r"\| `(.*)` \| `(.*)` \|", table)


@pytest.mark.parametrize(("slow", "fast"), rewrites())
def test_an_advised_rewrite_compiles_and_gives_the_same(slow, fast):
    def integral(text):
        modules = {"math": math, "np": np, "special": special, "stats": stats, "ulam": ulam}
        code, known = compile(text, "functions.md", "eval"), modules | {"C": np.eye(8) + 0.5}

        def integrand(point):
            return np.sum(eval(code, known | {"a": point[0], "x": point[1:]}))

        return ulam.integrate(integrand, [(1, 2)] * 9, n=256, method="plain", rng=1)

    before, after = integral(slow), integral(fast)
    assert any("runs as plain Python" in note for note in before.notes)
    assert after.notes == []
    assert after.value == pytest.approx(before.value, rel=1e-12)
