import numpy as np
import pytest
from command import as_json, ulam
from samples import HUBBLE


def test_city(reference_data):
    result = as_json(
        "estimate", reference_data / "bootstrap/city.csv", "mean(x)/mean(u)", "--seed", 1
    )
    jackknife = result["methods"]["jackknife"]["estimates"]["mean(x)/mean(u)"]
    assert (jackknife["value"], jackknife["error"]) == pytest.approx((1.5203125, 0.194791))
    assert list(result["methods"]) == ["jackknife", "pairs", "bootstrap"]
    assert result["estimates"] == result["methods"]["bootstrap"]["estimates"]
    assert result["n"] == 10


def test_the_jackknifes_trouble_with_a_median_is_only_a_note():
    run = ulam("estimate", HUBBLE, "median(m)", "-mean(log10(v))", "-n999")
    assert run.exit_code == 0
    assert "Note: For jackknife: The jackknife is inconsistent for median(m)" in run.stdout


def test_a_series_needs_blocks():
    series = "level\n" + "\n".join(
        map(str, np.convolve(np.random.default_rng(0).normal(size=400), np.ones(8)))
    )
    assert ulam("estimate", "-", "mean", stdin=series).exit_code == 3
    for block in ("auto", "40"):
        assert as_json("estimate", "-", "mean", "--block", block, stdin=series)["problems"] == []


@pytest.mark.parametrize(
    ("option", "phrase"), [("--strata", "3 strata"), ("--clusters", "3 clusters")]
)
def test_groups(option, phrase):
    table = "site,x\n" + "".join(f"{site},{k * k % 7}\n" for k, site in enumerate("abcabcabc"))
    assert phrase in ulam("estimate", "-", "mean", option, "site", stdin=table).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mean(vv)"], "no column 'vv'"),
        (["v"], "mean(v)"),
        (["mean(name)"], "Virgo"),
        (["mean(v)", "--block", "long"], "'auto'"),
        (["mean(v)", "--interval", "best"], "'bca'"),
        (["mean(v)", "--clusters", "site"], "no column 'site'"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(arguments, message):
    run = ulam("estimate", HUBBLE, *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    (line,) = run.stderr.splitlines()
    assert message in line
