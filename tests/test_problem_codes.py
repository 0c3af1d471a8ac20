"""The manual lists the problem codes that the source has, and lists them in one place."""

import ast
import re
from pathlib import Path

from ulam.resampling.checks import _WORDS

ROOT = Path(__file__).parent.parent
ROW = re.compile(r"^\| `([a-z-]+)` \|", re.M)


def first_arguments():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Problem":
                yield ast.unparse(node.args[0]).strip("'")


def test_the_page_and_the_source_have_the_same_codes():
    # One that is not spelled out is a key of `_WORDS`, or is passed on from another problem.
    in_source = {code for code in first_arguments() if not re.fullmatch(r"(\w+\.)?code", code)}
    in_source |= _WORDS.keys()
    assert {*ROW.findall((ROOT / "docs/problems.md").read_text("utf-8"))} == in_source


def test_no_other_page_has_a_table_of_them():
    heading = re.compile(r"^\| (Code|Problem) \|", re.M)
    pages = [p.name for p in (ROOT / "docs").glob("*.md") if heading.search(p.read_text("utf-8"))]
    assert pages == ["problems.md"]
