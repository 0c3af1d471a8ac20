"""Markovia, and the chains of the reference data."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ulam import MarkovChain


@pytest.fixture
def markovia():
    return MarkovChain([[0.6, 0.5], [0.4, 0.5]], states=["sunny", "rainy"])


@pytest.fixture
def known(reference_data, build):
    answers = json.loads((reference_data / "markov" / "answers.json").read_text())["chains"]

    def load(name):
        read = MarkovChain(reference_data / "markov" / answers[name]["file"])
        return build(read.matrix, states=read.states), answers[name]

    return load


def test_markovia_by_master_equation_and_by_eigenvectors(markovia):
    days = np.arange(12)
    sunny = 5 / 9 + 4 / 9 * 0.1**days
    assert "columns" in markovia.notes[0]
    assert_allclose(markovia.evolve("sunny", days)[:, 0], sunny, 1e-14)
    assert_allclose(markovia.evolve("sunny", 1e12), [5 / 9, 4 / 9], 1e-14)
    assert_allclose(markovia.stationary(), [5 / 9, 4 / 9], 1e-15)
    modes = markovia.modes("sunny")
    assert_allclose(modes.eigenvalues, [1, 0.1])
    assert_allclose(modes.components, [[5 / 9, 4 / 9], [4 / 9, -4 / 9]])
    assert_allclose(modes.at(days)[:, 0], sunny)
    assert markovia.relaxation_time() == pytest.approx(1 / 0.9)
    # From a rainy start the distance is (5/9)·10⁻ⁿ, and from a sunny one (4/9)·10⁻ⁿ.
    assert (markovia.mixing_time(5e-4), markovia.mixing_time(5e-4, start="sunny")) == (4, 3)


def test_markovia_by_ensemble(markovia):
    cities = markovia.ensemble(100_000, 1000, start="sunny", rng=1)
    assert cities.shape == (1001, 2)
    assert cities[10:, 0].mean() == pytest.approx(5 / 9, abs=5 * 0.0016 / np.sqrt(800))
    assert cities[10:, 0].std() == pytest.approx(0.00157, rel=5 / np.sqrt(2 * 990))


def assert_matches(chain, computed):
    passages = np.transpose([chain.hitting_times(state) for state in chain.states])
    assert_allclose(chain.stationary(), computed["stationary"], 1e-14)
    assert_allclose(
        passages + np.diag(1 / chain.stationary()), computed["mean_first_passage"], 1e-14
    )
    assert_allclose(abs(chain.eigenvalues()), computed["eigenvalue_moduli"], atol=1e-11)


@pytest.mark.parametrize("name", ["land_of_oz", "markovia", "ehrenfest4", "courtois"])
def test_irreducible_chains(known, name):
    chain, answers = known(name)
    assert_matches(chain, answers["computed"])
    assert chain.period == (2 if name == "ehrenfest4" else 1)
    assert chain.is_reversible == (name != "courtois")


def test_the_fundamental_matrix_of_oz(known):
    chain, answers = known("land_of_oz")
    law = chain.stationary()
    excess = [(chain.evolve(state, range(40)) - law).sum(axis=0) for state in chain.states]
    assert_allclose(75 * (excess + law), answers["published"]["fundamental_matrix_times_75"])


@pytest.mark.parametrize("name", ["gamblers_ruin_fair", "gamblers_ruin_two_thirds"])
def test_gamblers_ruin(known, name):
    chain, answers = known(name)
    computed = answers["computed"]
    assert chain.closed_classes == [["0"], ["4"]]
    assert_allclose(chain.absorption_times()[1:4], computed["steps"], 1e-14)
    assert_allclose(chain.hitting_times([0, 4]), chain.absorption_times())
    assert_allclose(chain.absorption_probabilities()[1:4, 1], computed["probability_of_reaching_4"])
    visits = np.array([chain.expected_visits(state) for state in (1, 2, 3)])
    assert_allclose(visits[:, 1:4], computed["fundamental_matrix"], 1e-14)
    assert np.isinf(visits[:, [0, 4]]).all()


def test_rounded_credit_ratings(known, reference_data):
    chain, answers = known("credit_jlt1997")
    computed = answers["computed"]
    assert "0.9998 and 1.0001" in MarkovChain(reference_data / "markov" / answers["file"]).notes[0]
    assert_allclose(
        chain.hitting_times("D")[:-1], computed["years_to_default_rows_normalised"], 1e-12
    )
    defaults = [chain.evolve(rating, 5)[-1] for rating in chain.transient_states]
    assert_allclose(defaults, computed["default_within_5_years_rows_normalised"], 1e-12)
    determinant = np.prod(chain.eigenvalues()) * np.prod(computed["row_sums"])
    assert -np.log(determinant) == pytest.approx(computed["minus_log_det"])


def test_alofi_rainfall(reference_data):
    answers = json.loads((reference_data / "markov" / "answers.json").read_text())["chains"][
        "alofi"
    ]
    chain = MarkovChain.estimate(reference_data / "markov" / answers["file"], column="rain", rng=1)
    assert list(chain.states) == answers["states"]
    assert chain.counts.tolist() == answers["computed"]["transition_counts"]
    assert_allclose(chain.matrix, answers["published"]["transition_matrix"], atol=1e-7)
    assert_allclose(chain.values[:3], answers["published"]["stationary"], atol=1e-7)
    assert_matches(chain, answers["computed"])
