"""Each command gives the same answer however its table was saved."""

import pytest
from command import as_json, ulam


@pytest.mark.parametrize("command", [("fit", "V ~ a + b*t"), ("estimate", "mean(V)/mean(t)")])
def test_every_reference_table_gives_the_clean_answer(reference_data, command):
    name, formula = command

    def answer(source, stdin=None):
        return as_json(name, source, formula, "--seed", 1, stdin=stdin)["estimates"]

    clean = answer(reference_data / "tables/clean.csv")
    for path in (reference_data / "tables").iterdir():
        assert answer(path) == answer("-", path.read_bytes()) == clean, path


def test_dates_as_a_predictor_and_errors_in_cells():
    table = "day;V\n30.01.2024;1,0 ± 0,1\n31.01.2024;3,1 ± 0,1\n02.02.2024;7,0 ± 0,1\n"
    run = ulam("fit", "-", "V ~ a + b*day", "--sigma", "V_err", stdin=table.encode())
    assert "'day' is in days since 2024-01-30" in run.stdout
    assert "1.993" in run.stdout


def test_a_list_of_moves_gives_the_answer_of_its_matrix():
    def answer(table):
        return as_json("markov", "-", "--counts", "--seed", 1, stdin=table)["estimates"]

    assert answer("from,to,n\na,a,60\na,b,30\nb,a,50\nb,b,50\na,b,10\n") == answer(
        ",a,b\na,60,40\nb,50,50\n"
    )
