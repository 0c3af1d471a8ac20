import hashlib
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from pages import Html

import ulam

X = np.random.default_rng(0).lognormal(size=40)
TABLE = {"x": range(6), "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9]}


def test_a_report_stands_alone_and_says_everything(tmp_path):
    comparison = ulam.fit("y ~ a + b*x", TABLE).compare(rng=7)
    before = pyplot.get_fignums()
    comparison.report(tmp_path / "fit.html")
    page = Html((tmp_path / "fit.html").read_text("utf-8"))
    assert pyplot.get_fignums() == before
    assert page.count("img") == len(comparison.figures()) >= 4
    assert page.count("script") == 0
    links = [v for _, given in page.tags for k, v in given.items() if k in ("src", "href")]
    assert all(link.startswith("data:") for link in links)
    assert str(comparison.methods["covariance"]["b"]) in page.text
    assert comparison.reason in page.text
    assert page.record["Seed"] == "7"
    assert f"Ulam {ulam.__version__}, NumPy {np.__version__}" in page.record["Versions"]


def test_a_notebook_shows_problems_and_sets_no_colour_of_text():
    with pytest.warns(ulam.UnreliableResultWarning):
        fit = ulam.fit("y ~ a + b*x", TABLE, sigma=0.01)
    view = fit._repr_html_()
    assert fit.problems[0].message in Html(view).text
    assert " color: #" not in view


def test_an_estimate_in_a_notebook():
    estimate = ulam.Estimate("<h>", -6.6e-34, 1e-35, lambda level: (-6.7e-34, -6.4e-34))
    page = Html(estimate._repr_html_())
    assert page.text.strip() == "<h> = (−6.60+0.20 −0.10) × 10−34"
    assert page.count("sup") == 1


def test_a_chain_in_a_notebook():
    chain = ulam.MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["<b>", "rain"])
    assert "<b>0.90.1" in Html(chain._repr_html_()).text
    estimated = ulam.MarkovChain.estimate(list("aabbab" * 9), rng=1)
    assert str(estimated["a -> b"]) in Html(estimated._repr_html_()).text


def test_the_hash_is_of_the_numbers_however_they_came(tmp_path):
    pd.DataFrame({"x": X, "unused": 1}).to_csv(tmp_path / "x.csv", index=False)
    expected = hashlib.sha256((40).to_bytes(8, "little") + X.astype("<f8").tobytes()).hexdigest()
    assert ulam.jackknife(X, np.mean).data_hash == expected
    assert ulam.jackknife(tmp_path / "x.csv", "mean(x)").data_hash == expected
    assert ulam.jackknife(X[::-1], np.mean).data_hash != expected
    assert Html(ulam.jackknife(X).to_html()).record["Data used"] == f"SHA-256 {expected}"


def test_the_hash_waits_to_be_asked_for_and_is_of_the_data_as_they_were():
    data = X.copy()
    result = ulam.jackknife(data)
    assert "sha256" not in vars(result.fingerprint)
    data[0] = 0
    assert result.data_hash == ulam.jackknife(X).data_hash


def test_a_stored_result_keeps_the_hash_and_not_the_data(tmp_path):
    result = ulam.bootstrap(X, "mean", n_resamples=99, rng=1)
    result.save(tmp_path / "run.ulam")
    assert ulam.load(tmp_path / "run.ulam").data_hash == result.data_hash
    assert pickle.loads(pickle.dumps(result)).data_hash == result.data_hash
    assert X[:4].tobytes() not in pickle.dumps(result)


def test_a_function_of_a_whole_frame_gets_no_false_hash():
    def statistic(frame):
        return frame.groupby("kind").x.mean().max()

    frames = [pd.DataFrame({"x": x, "kind": list("ab") * 20}) for x in (X, 2 * X)]
    one, other = (ulam.jackknife(frame, statistic).data_hash for frame in frames)
    assert one is None or one != other


@pytest.mark.slow
def test_a_report_of_a_million_rows_is_small():
    x = np.random.default_rng(1).normal(size=10**6)
    assert len(ulam.jackknife(x).to_html()) < 300_000
    fit = ulam.fit("y ~ a + b*x", {"x": x, "y": x + np.roll(x, 500_000)})
    assert len(fit.compare(["covariance", "jackknife"]).to_html()) < 1_000_000
