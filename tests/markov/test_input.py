"""Matrices, files, states and weights as users give them."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import sparse

from ulam import InputError, MarkovChain, read_table

OZ = [[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]]
NAMES = ["rain", "nice", "snow"]
DOUBLY_STOCHASTIC = [[0.1, 0.7, 0.2], [0.2, 0.1, 0.7], [0.7, 0.2, 0.1]]


def from_text(folder, text):
    (folder / "matrix.csv").write_text(text.replace("|", "\n"), "utf-8")
    return MarkovChain(folder / "matrix.csv")


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("from,a,b,c|a,.5,.25,.25|b,.5,0,.5|c,.25,.25,.5", "abc"),
        (",c,a,b|a,.25,.5,.25|b,.5,.5,0|c,.5,.25,.25", "abc"),
        ("a,b,c|.5,.25,.25|.5,0,.5|.25,.25,.5", "abc"),
        ("a,.5,.25,.25|b,.5,0,.5|c,.25,.25,.5", "abc"),
        ('"a" "b" "c"|"a" 0.5 0.25 0.25|"b" 0.5 0 0.5|"c" 0.25 0.25 0.5', "abc"),
        ("Weather||;a;b;c|a;0,5;0,25;0,25|b;0,5;0;0,5|c;0,25;0,25;0,5||Source: a book", "abc"),
        (",,a,b,c,Total|,a,50%,25%,25%,100%|,b,50%,0,50%,100%|,c,25%,25%,50%,100%", "abc"),
        (",to a,to b,to c|A,50,25,25|B,50,,50|C,25,25,50", "ABC"),
        (",a,b,mean|a,.5,.25,.25|b,.5,0,.5|mean,.25,.25,.5|Total,1.25,.5,1.25", ["a", "b", "mean"]),
        (",a,b,all|a,.5,.25,.25|b,.5,0,.5|all,.25,.25,.5", ["a", "b", "all"]),
        (",sum,b,c|sum,.5,.25,.25|b,.5,0,.5|c,.25,.25,.5", ["sum", "b", "c"]),
        (",a,b,c,All|a,50,25,25,100|b,50,0,50,100|c,25,25,50,100|All,125,50,125,300", "abc"),
        (",a,b,c,Total|a,50,25,25,8|b,50,0,50,4|c,25,25,50,8|Total,40,20,40,20", "abc"),
        ("a,b,c,from,remark|.5,.25,.25,a,wet|.5,0,.5,b,dry|.25,.25,.5,c,cold", "abc"),
        ("# a,b,c|.5,.25,.25|.5,0,.5|.25,.25,.5", "abc"),
        (",1,2,3|1,.5,.25,.25|2,.5,0,.5|3,.25,.25,.5", "123"),
        ("from,7,8,9|7,.5,.25,.25|8,.5,0,.5|9,.25,.25,.5", "789"),
        ("from,1,2,3|1.0,.5,.25,.25|2.0,.5,0,.5|3.0,.25,.25,.5", ["1.0", "2.0", "3.0"]),
        ("from,a,b,c|,.5,.25,.25|,.5,0,.5|,.25,.25,.5", "abc"),
        ("1,2,3|.5,.25,.25|.5,0,.5|.25,.25,.5", "123"),
        ("1,.5,.25,.25|2,.5,0,.5|3,.25,.25,.5", "123"),
        (",a,b,c|0,.5,.25,.25|1,.5,0,.5|2,.25,.25,.5", "abc"),
        ("From,To,p|a,b,1/4|a,a,.5|a,c,.25|b,a,50%|b,c,.5|c,a,.25|c,b,.25|c,c,.5", "abc"),
        ("from to p|1 1 .5|1 2 .25|1 3 .25|2 1 .5|2 3 .5|3 1 .25|3 2 .25|3 3 .5", "123"),
        ("1/2 1/4 1/4|1/2 0 1/2|1/4 1/4 1/2", range(3)),
        ("[[0.5  0.25 0.25]| [0.5  0.   0.5 ]| [0.25 0.25 0.5 ]]", range(3)),
        ("½\t¼\t¼|½\t-\t½|¼\t¼\t½", range(3)),
        ("5e-01 5e-01 2.5e-01|2.5e-01 0 2.5e-01|2.5e-01 5e-01 5e-01", range(3)),
    ],
)
def test_files(tmp_path, text, states):
    chain = from_text(tmp_path, text)
    assert chain.matrix.tolist() == OZ
    assert list(chain.states) == list(states)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b|a,.5,.5|b,.5,O.5", r"'O\.5' at line 3, cell 3"),
        (",a,b|a,.5,.5|b,NA,.5", "'NA' at line 3, cell 2"),
        (",a,b|a,1/0,.5|b,.5,.5", "'1/0' at line 2"),
        (",a,b|a,.5,.5|c,.5,.5", "rows are named 'a' and 'c'"),
        (".5,.5,0|0,.5,.5", "2 rows .* line 1 has 3 entries"),
        (".5 .25 .25|.5 .5|.25 .25 .5", "line 2 has 2 entries"),
        ("50,50,0|30,30,30|0,0,100", "Row 1 sums to 90%"),
        ("n/a,.5,.25|.5,0,.5|.25,.25,.5", "'n/a' at line 1, cell 1"),
        (",a,b|a,30,12|b,11,7", "counts"),
        ("weather|sun|rain|sun", "--sequence"),
        ("rain|0|0|6+|0|0|0", "single column.*--sequence"),
        ("3O,12,5|11,7,3|1,2,3", "'3O' at line 1, cell 1"),
        ("5O,25,25|50,0,50|25,25,50", "'5O' at line 1, cell 1"),
        (".6,o.4|.5,.5", r"'o\.4' at line 1, cell 2"),
        (".6,.4|.5,o.5", r"'o\.5' at line 2, cell 2"),
        ("from,to,p|a,a,.6|a,b,.4|b,a,.5,.5", "list of moves.*line 4"),
        ("from,to,p|a,a,.6|a,b,.4|b,a,n/a|b,b,.5", "line 4"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)


@pytest.mark.parametrize("text", [",a,b|a,1,|b,.5,.5", ",some,all|some,1,0|all,.5,.5"])
def test_an_absorbing_first_state(tmp_path, text):
    assert from_text(tmp_path, text).matrix.tolist() == [[1, 0], [0.5, 0.5]]


def test_a_mapping_of_lists_says_that_they_are_columns():
    chain = MarkovChain(dict(zip("abc", DOUBLY_STOCHASTIC, strict=True)), orientation="columns")
    assert chain.matrix.tolist() == DOUBLY_STOCHASTIC
    assert "is a column" in chain.notes[0]


def test_tables(tmp_path):
    frame = pd.DataFrame(OZ, NAMES, NAMES)
    frame.to_csv(tmp_path / "oz.csv")
    frame.to_excel(tmp_path / "oz.xlsx")
    sources = [
        frame[NAMES[::-1]],
        frame.to_dict("index"),
        frame.reset_index().to_dict("list"),
        pd.read_csv(tmp_path / "oz.csv"),
        read_table(tmp_path / "oz.csv"),
        tmp_path / "oz.xlsx",
    ]
    for source in sources:
        chain = MarkovChain(source)
        assert (chain.matrix.tolist(), list(chain.states), chain.notes) == (OZ, NAMES, [])
    assert_allclose(
        MarkovChain(frame, states=["nice", "rain", "snow"]).stationary(), [0.2, 0.4, 0.4]
    )


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix])
def test_orientation(form):
    with pytest.raises(InputError, match="Both the rows and the columns"):
        MarkovChain(form(DOUBLY_STOCHASTIC))
    chain = MarkovChain(form(DOUBLY_STOCHASTIC), orientation="columns")
    assert_allclose(chain.evolve(0, 1), [0.1, 0.2, 0.7])
    nearly_still = MarkovChain(form([[1 - 1e-12, 2e-12], [1e-12, 1 - 2e-12]]))
    assert_allclose(nearly_still.stationary(), [2 / 3, 1 / 3])


@pytest.mark.parametrize(
    "matrix",
    [
        [[0.333] * 3] * 3,
        [[0.33, 0.33, 0.33], [0.5, 0.5, 0], [0.67, 0.17, 0.17]],
        [[0.999, 0.00123], [0.5, 0.5]],
        np.array([[0.1, 0.9], [0.7, 0.3]], np.float32),
    ],
)
def test_rounded_rows_are_normalised(matrix):
    chain = MarkovChain(matrix)
    assert_allclose(chain.matrix.sum(axis=1), 1, 1e-15)
    assert "rounding" in chain.notes[0]
    with pytest.raises(InputError, match="sums to"):
        MarkovChain(matrix, normalize=False)


def test_the_residue_of_a_subtraction_is_not_a_negative_entry():
    assert MarkovChain([[1 - 0.9 - 0.1, 1], [0.5, 0.5]]).matrix[0, 0] == 0


def test_the_chain_keeps_its_own_matrix():
    matrix = np.array(OZ)
    chain = MarkovChain(matrix)
    matrix[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        chain.matrix[0] = 0
    assert chain.matrix.tolist() == OZ


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5, 0], [0, 0.5, 0.5]], r"square.*\(2, 3\)"),
        ([[0.5, 0.5], [1.1, -0.1]], "row 'b', column 'b' is -0.1"),
        ([[0.5, np.nan], [0.5, 0.5]], "row 'a', column 'b' is nan"),
        ([[0.3, 0.7], [0.5, 0.4]], "Row 'b' sums to 0.9"),
        ([[0.1234, 0.8766], [0.5, 0.499]], "Row 'b' sums to 0.999"),
        ([[0.3, 0.7], [0, 0]], "Row 'b' sums to 0.*diagonal"),
        ([[0.6, 0.5], [0.4, 0.5]], "columns do sum to 1"),
    ],
)
def test_bad_matrices(build, matrix, message):
    with pytest.raises(InputError, match=message):
        build(matrix, states="ab")


def test_ways_to_give_a_start():
    chain = MarkovChain(OZ, states=NAMES)
    for start in (
        "nice",
        np.array("nice"),
        [0, 1, 0],
        {"nice": 1},
        pd.Series({"snow": 0, "nice": 1}),
    ):
        assert chain.evolve(start, 1).tolist() == OZ[1]
    assert MarkovChain(OZ).evolve(pd.Series([1, 0, 0], [1, 2, 0]), 1).tolist() == OZ[1]
    assert MarkovChain(OZ, states=[2, 0, 1]).evolve(0, 1).tolist() == OZ[1]
    assert MarkovChain(OZ, states=[(0, 0), (0, 1), (1, 1)]).hitting_times((0, 1))[1] == 0
    assert chain.hitting_times(np.array([True, False, True])).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda c: c.evolve("snwo", 1), "no state 'snwo'.*Did you mean 'snow'"),
        (lambda c: c.evolve(0, 1), "no state 0"),
        (lambda c: c.evolve([0.5, 0.5], 1), "3 probabilities"),
        (lambda c: c.evolve([1, 1, 0], 1), "sums to 2"),
        (lambda c: c.evolve("rain", [3, -1]), "not -1"),
        (lambda c: c.evolve("rain", 2.5), "whole number"),
        (lambda c: c.evolve("rain", [[1], [1, 2]]), "flat list"),
        (lambda c: MarkovChain.estimate("abba", states=2), "list of names"),
        (lambda c: MarkovChain.estimate("abba", states={"a", "b"}), "in order"),
        (lambda c: MarkovChain.metropolis([1, 2], [[1, 1], [1, 0]]), r"MarkovChain\(proposal"),
        (lambda c: c.hitting_times([]), "no targets"),
        (lambda c: c.eigenvalues(4), "3 eigenvalues"),
        (lambda c: c.simulate(10**12), "limit"),
        (lambda c: MarkovChain(OZ, states="aab"), "named 'a'"),
        (lambda c: MarkovChain([[1, 0], [1]]), "Row 1"),
        (lambda c: MarkovChain.metropolis([1, -2]), "state 1 is -2"),
        (lambda c: MarkovChain.metropolis([1, 2], c), "2 weights"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(InputError, match=message):
        ask(MarkovChain(OZ, states=NAMES))


def test_metropolis():
    chain = MarkovChain.metropolis([1, 2, 3], DOUBLY_STOCHASTIC)
    assert_allclose(chain.stationary(), [1 / 6, 1 / 3, 1 / 2])
    assert_allclose(chain.matrix[0], [0.4, 0.4, 0.2])
    assert MarkovChain.metropolis([0, 0, 5]).stationary().tolist() == [0, 0, 1]
    named = MarkovChain.metropolis({"snow": 1, "rain": 1, "nice": 2}, MarkovChain(OZ, states=NAMES))
    assert_allclose(named.evolve("nice", 1), [0.125, 0.125, 0.75])


def test_metropolis_says_when_a_barrier_underflows():
    line = [[0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
    assert "too unlikely" in MarkovChain.metropolis([0, -750, -20], line, log=True).notes[0]
    assert not MarkovChain.metropolis([0, -700, -20], line, log=True).notes
    assert not MarkovChain.metropolis([0, 1, 2], line).notes


def test_plots_show_names_as_text():
    chain = MarkovChain(OZ, states=["$a^$", "_b", "c"])
    diagram, ensemble = chain.plot(), chain.plot_ensemble(100, 5, start="c", rng=1)
    for figure in (diagram, ensemble, MarkovChain.metropolis(np.arange(1, 50) ** 4).plot()):
        figure.canvas.draw()
        pyplot.close(figure)
    assert len(diagram.axes[0].texts) == 3 + np.count_nonzero(OZ)
    assert [text.get_text() for text in ensemble.legends[0].texts] == [r"\$a^\$", "_b", "c"]
    assert_allclose(ensemble.axes[0].lines[0].get_ydata(), chain.evolve("c", range(6))[:, 0])


def test_curves_that_coincide_are_told_apart():
    figure = MarkovChain(OZ).plot_ensemble(100, 5, start=1, rng=1)
    pyplot.close(figure)
    assert [line.get_linestyle() for line in figure.axes[0].lines[::2]] == ["-", "-", "--"]
