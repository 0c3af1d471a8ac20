import subprocess
import sys

import pytest
from command import as_json, ulam
from samples import HUBBLE, HUBBLE_MODEL


def test_hubble():
    result = as_json("fit", HUBBLE, HUBBLE_MODEL, "--seed", 1, "-n", 200_000)
    covariance, jackknife, pairs = (
        result["methods"][name]["estimates"]["a"] for name in ("covariance", "jackknife", "pairs")
    )
    assert (covariance["value"], covariance["error"]) == pytest.approx((0.548404, 0.132377), 1e-5)
    assert jackknife["bias_corrected"] == pytest.approx(0.515307, abs=1e-6)
    assert jackknife["error"] == pytest.approx(0.133011, abs=1e-6)
    found = pairs["median"], pairs["low"], pairs["high"]
    assert found == pytest.approx((0.5383, 0.4504, 0.6987), abs=4e-3)
    assert (result["seed"], result["level"], result["n"], result["problems"]) == (1, 0.6827, 10, [])
    assert result["estimates"] == result["methods"][result["recommended"]]["estimates"]


def test_text_says_what_was_done_and_the_seed_repeats_it():
    run = ulam("fit", HUBBLE, HUBBLE_MODEL)
    assert run.exit_code == 0
    for phrase in ("Columns: v, m. Parameters: a, b.", "68.27% interval", "0.1967 ± 0.0084"):
        assert phrase in run.stdout
    seed = run.stdout.split("seed ")[1].split(".")[0]
    assert ulam("fit", HUBBLE, HUBBLE_MODEL, "--seed", seed).stdout == run.stdout


def test_error_bars_that_do_not_explain_the_scatter(reference_data):
    fit = "fit", reference_data / "pressure_ratio.csv", "ratio ~ a + b*radius", "--sigma", "error"
    result = as_json(*fit)
    assert result["methods"]["covariance"]["chi2"] == pytest.approx(101.8, abs=0.05)
    assert result["methods"]["jackknife"]["estimates"]["a"]["error"] == pytest.approx(0.159, 4e-3)
    assert result["estimates"]["a"]["error"] > 0.1
    assert "don't explain the scatter" in ulam(*fit).stdout
    assert (ulam(*fit).exit_code, ulam(*fit, "--errors", "covariance").exit_code) == (0, 3)


def test_every_saved_form_of_a_table_gives_the_clean_answer(reference_data):
    files = sorted((reference_data / "tables").iterdir())
    assert len(files) == 9
    for file in files:
        result = as_json("fit", file, "V ~ a + b*t", "--errors", "covariance")
        b = result["estimates"]["b"]
        assert (result["n"], b["value"], b["error"]) == pytest.approx((6, 1.977143, 0.039795), 2e-5)


def test_options_standard_input_and_a_leading_minus():
    result = as_json(
        *("fit", "-", "-log10(v) ~ a - b*m^c", "--fix", "c=2/2", "--start", "a=-1,b=0"),
        *("--bound", "b=0:", "--derive", "low=min(a, b)", "--derive", "twice=2*low"),
        *("--errors", "jackknife, pairs", "--level", "0.95", "--workers", "1"),
        stdin=HUBBLE.read_bytes(),
    )
    assert list(result["methods"]) == ["jackknife", "pairs"]
    assert result["estimates"]["twice"]["value"] == pytest.approx(-2 * 0.548404, abs=1e-5)
    assert result["level"] == result["methods"]["pairs"]["level"] == 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv", HUBBLE_MODEL], "absent.csv"),
        ([HUBBLE, "log10(vv) ~ a + b*m"], "no column 'vv'"),
        ([HUBBLE, "log10(v) ~ a + b*mag"], "not a column (name, v, m)"),
        ([HUBBLE, "v ~ a + b*name"], "Virgo"),
        ([HUBBLE, "log10(v) ~ a + b*(m"], "never closed"),
        (["-", "y ~ a + b*x"], "no degrees of freedom"),
        (["-", "y ~ a + b*x + c*x^2"], "too few"),
        ([HUBBLE, HUBBLE_MODEL, "--sigma", "0.1"], "--sigma-of"),
        ([HUBBLE, HUBBLE_MODEL, "--start", "a"], "a=1.5"),
        ([HUBBLE, HUBBLE_MODEL, "--start", "a=one"], "not a number"),
        ([HUBBLE, HUBBLE_MODEL, "--bound", "a=1"], "LOW:HIGH"),
        ([HUBBLE, HUBBLE_MODEL, "--errors", "guess"], "'jackknife'"),
        ([HUBBLE, HUBBLE_MODEL, "--level", "95"], "0.95"),
        ([HUBBLE, HUBBLE_MODEL, "--seed", "-1"], "seed"),
        ([HUBBLE, HUBBLE_MODEL, "-n", "1"], "n_resamples"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message):
    run = ulam("fit", *arguments, stdin="x,y\n1,2\n2,5\n")
    assert (run.exit_code, run.stdout) == (2, "")
    (line,) = run.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["-c", "import ulam"], {"numpy", "numba", "scipy", "pandas"}),
        (["-m", "ulam", "fit", "--help"], {"numpy", "numba", "scipy", "pandas"}),
        (["-c", "import ulam; ulam.fit('a*x^b', [1, 2, 3], [1, 4, 8])"], {"numba", "pandas"}),
    ],
)
def test_heavy_modules_load_only_when_needed(arguments, absent):
    command = [sys.executable, "-X", "importtime", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "ulam" in loaded
    assert not absent & loaded


def test_all_errors_are_the_six_kinds():
    found = as_json(
        "fit", "examples/hubble.csv", "log10(v) ~ a + b*m", "--errors", "all", "--seed", 1
    )
    assert [*found["methods"]] == "covariance profile jackknife pairs bootstrap posterior".split()
    for method in found["methods"].values():
        assert method["estimates"]["b"]["value"] == pytest.approx(0.196669, abs=1e-3)


def test_each_kind_of_noise_reaches_the_fit(tmp_path):
    table, matrix = tmp_path / "run.csv", tmp_path / "matrix.csv"
    table.write_text("t,n,dt\n0,4,0.1\n1,5,0.1\n2,6,0.1\n")

    def error(formula, *options):
        found = as_json("fit", table, formula, "--errors", "covariance", *options)
        return found["estimates"]["a"]["error"]

    assert error("n ~ a", "--poisson") == pytest.approx((5 / 3) ** 0.5)
    for text in (",p,q,r\np,2,1,1\nq,1,2,1\nr,1,1,2\n", "0,1,2\n2,1,1\n1,2,1\n1,1,2\n"):
        matrix.write_text(text)
        assert error("n ~ a", "--covariance", matrix) == pytest.approx((4 / 3) ** 0.5)
    for given in ("dt", "t=dt", "0.1"):
        assert error("n ~ a + t", "--sigma", 0, "--x-sigma", given) == pytest.approx(0.1 / 3**0.5)


def test_a_prior_and_a_check_of_coverage():
    command = "fit", "examples/hubble.csv", "log10(v) ~ a + b*m", "--seed", 1
    found = as_json(*command, "--prior", "b=uniform(0.2, 0.3)")
    assert (found["recommended"], found["estimates"]["b"]["low"] > 0.2) == ("posterior", True)
    found = as_json(*command, "--check-coverage", "--errors", "covariance")
    assert found["estimates"]["b"]["value"] == pytest.approx(0.6827, abs=0.05)
