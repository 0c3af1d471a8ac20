"""Reads Ulam's HTML, LaTeX and figures back, as their own readers would."""

import io
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest

from ulam.results.drawing import rendered

AWKWARD_NAMES = ["<script>", "$x_1$", "[red]", "50%", "=1+1"]


class Html(HTMLParser):
    """`text` is what a browser shows, and `record` the report's closing list."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.record = [], "", {}
        self._inside = self._term = None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._inside = tag

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "dt":
            self._term = data
        elif self._inside == "dd":
            self.record[self._term] = data
        self.text += data * (self._inside not in ("style", "script", "title"))

    def count(self, wanted):
        return sum(tag == wanted for tag, _ in self.tags)


def words_in(draw):
    """Each piece of text in a figure. Mathematics is split into its glyphs."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return words_in_svg(io.BytesIO(rendered(draw, "svg")))


def words_in_svg(file):
    return [piece.text or "" for piece in ElementTree.parse(file).iterfind(".//{*}text")]


def compiled(latex, folder):
    """The text of the typeset pages, and the log."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    document = f"\\documentclass{{article}}\\begin{{document}}\n{latex}\\end{{document}}"
    (folder / "paper.tex").write_text(document, "ascii")
    options = {"cwd": folder, "capture_output": True, "text": True, "errors": "replace"}
    run = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], **options)
    log = (folder / "paper.log").read_text("latin-1")
    assert run.returncode == 0, log.partition("\n!")[2][:600]
    return subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], **options).stdout, log
