"""Whatever a file holds, it is read or refused with an InputError, in linear time."""

import time
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulam.errors import InputError
from ulam.markov.reading import read_matrix
from ulam.tables import read_table
from ulam.tables.body import Format

PIECES = [
    *'01.,;-#&±|( "\t\n\n\rax:/%²',
    *("t,V\n", "1,2\n", "Total", "NA", "1e999", "31/02/24", "1:30", "sep=;\n", "from,to,p\n"),
]
N = 100_000
START = "t,V\n1,2\n"


def read_every_way(path, header=None):
    with suppress(InputError):
        read_matrix(path, Format(None, None, header, None))
    with suppress(InputError):
        table = read_table(path, header=header)
        for position in range(len(table.names))[:5]:
            assert len(table.labels(position)) == len(table)
            with suppress(InputError):
                assert len(table.column(position)) == len(table)


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from([None, 0, 1, 2]))
def test_any_text(tmp_path_factory, pieces, header):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes("".join(pieces).encode())
    read_every_way(path, header)


# Quadratic work on any of these would take minutes.
AWKWARD = {
    "many columns": "a," * N + "\n" + "s," * N + "\n" + "1," * N,
    "short rows under a wide one": "a," * N + "\n" + "1," * N + "\n" + "1,2\n" * N,
    "unclosed quote": START + '"3,4\n' + "5,6\n" * N,
    "unclosed brackets": "t V\n1 2\n" + "( " * N,
    "remarks": "t V\n1 2" + " # a" * N + '"\n',
    "long number": START + "3," + "111 " * N + "!!\n4,5\n",
    "long name": "a(" * N + ",V\n1,2\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_shapes(tmp_path, kind):
    (path := tmp_path / "data.csv").write_text(AWKWARD[kind])
    start = time.process_time()
    read_every_way(path)
    assert time.process_time() - start < 20


def test_a_line_past_the_limit(tmp_path):
    (path := tmp_path / "data.csv").write_text("1," * 6_000_000)
    with pytest.raises(InputError, match="a line of over"):
        read_table(path)


@pytest.mark.parametrize("cells", [("A1", "XFD1048576"), ("XFD9998", "XFD9999")])
def test_a_stray_cell_far_from_the_table(tmp_path, cells):
    book = openpyxl.Workbook()
    for cell in cells:
        book.active[cell] = 1
    book.save(path := tmp_path / "data.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(path)
