"""A name that looks like markup stays text in every output."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from command import as_json, ulam
from pages import AWKWARD_NAMES, Html, compiled, words_in, words_in_svg

from ulam import bootstrap, load, propagate

IN_LATEX = ["$<$script$>$", r"\$x\_1\$", "{[}red{]}", r"50\%", "=1+1"]
QUOTED = [f"`{name}`" for name in AWKWARD_NAMES]
# Where a name is given as NAME=VALUE, it cannot hold an equals sign.
VARIABLES, QUOTED_VARIABLES = AWKWARD_NAMES[:4], QUOTED[:4]
SQUARES = " + ".join(f"{name}^2" for name in QUOTED_VARIABLES)

CASES = {
    "fit": (["fit", "a.csv", "y ~ " + "+".join(map("{}*{}".format, "abcdf", QUOTED))], 5),
    "estimate": (["estimate", "a.csv", *(f"mean({name})" for name in QUOTED)], 5),
    "markov": (["markov", "a.csv", "--sequence", "state"], 5),
    "integrate": (["integrate", SQUARES, *(f"{n}=0:1" for n in VARIABLES), "-n", 4096], 4),
    "volume": (["volume", f"{SQUARES} < 1", *(f"{n}=0:1" for n in VARIABLES), "-n", 4096], 4),
    "sample": (["sample", f"-({SQUARES})", *(f"{n}=0" for n in VARIABLES), "-n", 300], 4),
}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 6)), columns=[*AWKWARD_NAMES, "y"])
    frame.assign(state=rng.choice(AWKWARD_NAMES, 200)).to_csv("a.csv", index=False)


@pytest.mark.parametrize("subcommand", CASES)
def test_terminal_json_latex_and_html(subcommand, tmp_path):
    words, count = CASES[subcommand]
    printed = ulam(*words, "--seed", 1, "--report", "a.html").stdout
    page, latex = Html(Path("a.html").read_text("utf-8")), ulam(*words, "--latex").stdout
    shown = page.text.partition("To repeat it")[0]
    if subcommand in ("estimate", "markov", "sample"):
        keys = " ".join(as_json(*words)["estimates"])
        assert all(name in keys for name in AWKWARD_NAMES[:count])
    assert page.count("script") == 0
    for name, escaped in zip(AWKWARD_NAMES[:count], IN_LATEX, strict=False):
        assert name in printed
        assert name in shown
        assert escaped in latex
    typeset, _ = compiled(latex, tmp_path)
    assert "[red]" in typeset
    assert "50%" in typeset


@pytest.mark.parametrize("subcommand", ["estimate", "markov", "sample"])
def test_plot_labels(subcommand):
    words, count = CASES[subcommand]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ulam(*words, "--seed", 1, "--plot", "a.svg", "--save", "a.ulam")
    others = list(load("a.ulam").figures().values())[1:]
    for labels in (words_in_svg("a.svg"), *map(words_in, others)):
        assert all(name in " ".join(labels) for name in AWKWARD_NAMES[:count])


def test_the_outputs_of_a_propagation():
    result = propagate(lambda x: dict.fromkeys(AWKWARD_NAMES, x), {"x": "1 +- 1"}, n=999, rng=1)
    views = [str(result), Html(result._repr_html_()).text, " ".join(words_in(result.plot))]
    assert all(name in view for name in AWKWARD_NAMES for view in views)
    assert all(name in result.to_latex() for name in IN_LATEX)


def test_the_reports_title_command_and_file_name():
    Path("a.csv").rename("<script>.csv")
    ulam("estimate", "<script>.csv", "mean(`<script>`)", "--report", "a.html")
    page = Html(Path("a.html").read_text("utf-8"))
    assert page.count("script") == 0
    assert "'mean(`<script>`)'" in page.record["Command"]
    assert "File <script>.csv" in page.record


def test_a_message_and_the_progress_bar(capsys):
    assert "'[red]'" in ulam("estimate", "a.csv", "mean(`[blue]`)").stderr
    result = bootstrap({"[/red]": np.arange(30.0) % 7}, "mean", progress=True, rng=1)
    assert "100%" in capsys.readouterr().err
    assert result.names == ["mean(`[/red]`)"]
