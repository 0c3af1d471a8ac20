"""The scripts in `examples/` run, and each value agrees with the exact one printed beside it."""

import re
import runpy
import sys
from decimal import Decimal
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
SCRIPTS = sorted(path.name for path in EXAMPLES.glob("*.py"))


def numbers(text):
    return [Decimal(n.replace(",", "")) for n in re.findall(r"-?\d+(?:,\d{3})*(?:\.\d+)?", text)]


def agrees(line):
    """Within four errors if only ours has one. Else to the last digit, or 1% after "about"."""
    ours, exact = re.fullmatch(r".*  (\S.*?)  +exact (.*)", line).groups()
    if "±" in ours and "±" not in exact:
        (value, error), (truth,) = numbers(ours), numbers(exact)
        return abs(value - truth) <= 4 * error
    for value, truth in zip(numbers(ours), numbers(exact), strict=True):
        last_digit = Decimal(10) ** truth.as_tuple().exponent
        slack = max(last_digit, abs(truth) / 100) if ours.startswith("about") else last_digit / 2
        if abs(value - truth) > slack:
            return False
    return True


@pytest.fixture
def output_of(tmp_path, monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        output = capsys.readouterr().out
        pairs = [line for line in output.splitlines() if "exact" in line]
        assert len(pairs) >= 2
        assert [line for line in pairs if not agrees(line)] == []
        return output

    return run


@pytest.mark.parametrize("script", sorted({*SCRIPTS} - {"pressure_ratio.py", "simpson.py"}))
def test_a_script_prints_the_exact_values(output_of, script):
    output_of(script)


def test_the_pressure_ratio_is_not_quoted_with_its_error_bars(output_of, reference_data):
    output = output_of("pressure_ratio.py", reference_data / "pressure_ratio.csv")
    assert "don't explain the scatter" in output
    assert "Recommended: bootstrap" in output


def test_simpson_wins_in_few_dimensions_and_loses_in_many(output_of):
    winners = re.findall(r"\d  (Simpson|Monte Carlo)", output_of("simpson.py"))
    assert winners == ["Simpson"] * 5 + ["Monte Carlo"] * 2


@pytest.mark.parametrize(
    "line",
    [
        "π  3.39 ± 0.02  exact 3.142",
        "b  0.196669 ± 0.008445  exact 0.196669 ± 0.008444",
        "darts  about 283,240  exact 273,240",
        "rows  125  exact 126",
        "covariance  0.1000  exact -0.1",
    ],
)
def test_a_wrong_value_is_caught(line):
    assert not agrees(line)


def test_the_index_lists_every_file():
    listed = re.findall(r"\]\((\w+\.\w+)\)", (EXAMPLES / "README.md").read_text("utf-8"))
    assert {*listed} == {*SCRIPTS, *(path.name for path in EXAMPLES.glob("*.csv"))}
