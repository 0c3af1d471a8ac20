import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ulam.cli import app

WEATHER = Path(__file__).parents[2] / "examples" / "weather.csv"


def markov(*arguments, stdin=None):
    words = ["markov", *(["-"] if stdin else []), *map(str, arguments)]
    return CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)


def report(*arguments, stdin=None):
    return json.loads(markov(*arguments, "--json", stdin=stdin).stdout)


def test_a_matrix():
    found = report(WEATHER, "--start", "sunny=1/2,rainy=1/2", "--steps", 1, "--target", "rainy")
    assert found["estimates"]["sunny"]["value"] == pytest.approx(5 / 9)
    assert found["columns"]["step 1"] == pytest.approx([0.55, 0.45])
    assert found["columns"]["steps to rainy"] == pytest.approx([2.5, 0])
    assert found["second_eigenvalue"] == pytest.approx([0.1, 0])
    assert (found["period"], found["is_reversible"], found["seed"]) == (1, True, None)


def test_an_ensemble_repeats_with_its_seed_and_is_plotted(tmp_path):
    run = WEATHER, "--start", "sunny", "--steps", 20, "--ensemble", "1e3"
    first = report(*run, "--plot", tmp_path / "cities.png")
    assert report(*run, "--seed", first["seed"], "--workers", 1) == first
    assert first["columns"]["simulated"][0] == pytest.approx(5 / 9, abs=5 * 0.0157)
    assert (tmp_path / "cities.png").read_bytes().startswith(b"\x89PNG")


def test_a_reducible_chain_is_described_in_strict_json():
    matrix = "1 0 0\n1/2 0 1/2\n0 0 1\n"
    found = report("--target", 0, stdin=matrix)
    assert (found["estimates"], found["closed_classes"]) == ({}, [["0"], ["2"]])
    assert found["columns"]["steps to 0"] == [0, None, None]
    assert found["columns"]["ends in 2"] == [0, 0.5, 1]
    assert "2 stationary laws" in markov(stdin=matrix).stdout


def test_a_sequence_and_its_counts_give_the_same_errors():
    days = "ababbbaababbabaaabbab"
    options = "--seed", 1, "--level", 0.95
    observed = report("--sequence", "day", *options, stdin="\n".join(["day", *days]))
    counted = report("--counts", *options, stdin=",a,b\na,3,7\nb,6,4\n")
    assert observed["estimates"] == counted["estimates"]
    assert (observed["n"], observed["level"]) == (20, 0.95)


@pytest.mark.parametrize("separator", ["\t", ", ", " "])
def test_short_labels_are_not_taken_for_units(separator):
    lines = [f"{day}{separator}{sky}" for day, sky in enumerate(["sun", "rain"] * 10)]
    found = report("--sequence", "sky", stdin="\n".join([f"day{separator}sky", *lines]))
    assert (found["states"], found["period"]) == (["rain", "sun"], 2)


def test_exit_statuses():
    assert markov("--sequence", "s", stdin="s\na\nb\na\nc\n").exit_code == 3
    for words in (["--start", "foggy", "--steps", 1], ["--steps", 3], ["--by", "id"]):
        run = markov(WEATHER, *words)
        assert (run.exit_code, run.stdout) == (2, "")
        assert run.stderr.startswith("Error: ")


def test_a_bad_count_names_its_option():
    assert "--steps takes" in markov(WEATHER, "--start", "sunny", "--steps", "many").stderr


def test_names_cannot_drive_the_terminal():
    assert "\x1b" not in markov(stdin="a\x1b[2J,1,0\nb,0.5,0.5\n").stdout
