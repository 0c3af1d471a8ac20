import csv
import io
import sys
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ulam.errors import InputError
from ulam.tables import complete_rows, read_table

NAN = np.nan
T, V = [0, 1, 2], [1.5, -2.25, 3000.5]
BODY = "0,1.5\n1,-2.25\n2,3000.5\n"
CLEAN = "t,V\n" + BODY
LABELLED = "id,t,V\na,0,1.5\na,1,-2.25\nb,2,3000.5\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def test_every_reference_table_gives_the_same_numbers(reference_data):
    for path in (reference_data / "tables").iterdir():
        table = read_table(path)
        assert table.column("t").values.tolist() == [0, 1, 2, 3, 4, 5], path
        assert table.column("V").values.tolist() == [1.1, 2.9, 5.2, 6.8, 9.1, 10.9], path


def test_nist_data_are_found_under_their_preambles(reference_data):
    for path in (reference_data / "nist").glob("*linear/*.dat"):
        assert_array_equal(read_table(path).column("y").values, np.loadtxt(path, skiprows=60)[:, 0])


def test_a_sequence_of_states_that_look_like_numbers(reference_data):
    rain = read_table(reference_data / "markov" / "alofi_rain.csv").labels("rain")
    assert (len(rain), rain.categories) == (1096, ("6+", "1-5", "0"))


SAME_TABLE = {
    "semicolons": "t;V\n0;1,5\n1;-2,25\n2;3.000,5\n;\n",
    "tabs": CLEAN.replace(",", "\t"),
    "aligning tabs": "t\t\tV\n0\t1.5\n1\t\t-2.25\n2\t3000.5\n",
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": "t V\n0 1,5\n1 -2,25\n2 3000,5\n",
    "spaces and units": "t (s) V (m V)\n" + BODY.replace(",", " "),
    "spaces in names": "run name  t  V\na b  0  1.5\nc  1  -2.25\nd  2  3000.5\n",
    "markdown": "| t | V |\n|---|--:|\n| 0 | 1.5 |\n| 1 | -2.25 |\n| 2 | 3000.5 |\n",
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "quotes": '"t", "V"\n"0", "1.5"\n"1","-2.25"\n"2","3,000.5"\n',
    "quoted decimal commas": 't,V\n0,"1,5"\n1,"-2,25"\n2,"3 000,5"\n',
    "line break in a cell": 't,V,note\n0,1.5,"a,\nb"\n1,-2.25,5" pipe\n2,3000.5\n',
    "typeset": "t,V\n0,+1.5\n1,−2.25\n2,3.0005×10^3\n",
    "fortran": "t V\n0 0.15D+01\n1 -225d-2\n2 3.0005D3\n",
    "currency": 't,V\n0,$1.5\n1,-$2.25\n2,"$3,000.50"\n',
    "units in cells": "t,V\n0 s,1.5 mV\n1 s,-2.25 mV\n2 s,3000.5 mV\n",
    "comments": '# a, "b\nt,V\n0,1.5 # first\n\n# c\n#9,9\n1,-2.25\n2,3000.5\n% end\n',
    "commented header": "# Run seven\n# t V\n# s mV\n" + BODY.replace(",", " "),
    "title": "Voltage, against time\n\n" + CLEAN,
    "settings": "Operator,Bob\n" + "Gain,10\n" * 20 + "\n" + CLEAN,
    "settings over labels": "Gain,10,20\n\nid,t,V\na,0,1.5\nb,1,-2.25\nc,2,3000.5\n",
    "units row": "t,V\ns,mV\n" + BODY,
    "no units row": "t,V\n-,-\n" + BODY,
    "repeated header": "t,V\n0,1.5\nt,V\n1,-2.25\n2,3000.5\n",
    "total": CLEAN + "Total,2999.75\n",
    "total under labels": "id,t,V\na,0,1.5\nb,1,-2.25\nc,2,3000.5\nTotal:,3,2999.75\n",
    "summary": CLEAN + "\nPoints,3\nExported by Bob, at home, 2024\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index": ",t,V\n0,0,1.5\n1,1,-2.25\n2,2,3000.5\n",
    "row numbers from R": '"t" "V"\n"1" 0 1.5\n"2" 1 -2.25\n"3" 2 3000.5\n',
    "tags": "id,t,V\n#1,0,1.5\n#2,1,-2.25\n#3,2,3000.5\n",
    "row names from R": '"t" "V"\n"a" 0 1.5\n"b" 1 -2.25\n"c" 2 3000.5\n',
    "unquoted row names from R": "t\tV\nsite a\t0\t1.5\nb\t1\t-2.25\nc\t2\t3000.5\n",
    "trailing tabs": "id\tt\tV\na\t0\t1.5\t\nb\t1\t-2.25\t\nc\t2\t3000.5\t\n",
    "short markdown rule": "| t | V |\n|:-|-:|\n| 0 | 1.5 |\n| 1 | -2.25 |\n| 2 | 3000.5 |\n",
    "latex": "\\begin{tabular}{cc}\n$t$ & $V$ \\\\\n\\midrule\n0 & 1.5 \\\\\n"
    "1 & $-2.25$ \\\\ \\hline\n2 & 3000.5\n\\end{tabular}\n",
    "origin": "t,V\ns,arb. units\n,sample A\n" + BODY,
    "logger": "TOA5,site,CR1000,1,2\nid,t,V\nRN,s,mV\n,Smp,Avg\n" + LABELLED.partition("\n")[2],
    "oscilloscope": "t,V,Start,Increment,\nSequence,Volt,-6e-3,1e-5,\n" + BODY,
    "labview": "LabVIEW Measurement\t\nSamples\t3\t\nX_Dimension\tTime\t\nX0\t0,0E+0\t\n"
    "***End_of_Header***\t\t\nt\tV\tComment\n0\t1,5\n1\t-2,25\n2\t3000,5\n",
    "long footer": CLEAN + "\nMethod log\n" + "Setting x\n" * 100,
    "notes at the side": "t,V,,slope,2.1\n0,1.5\n1,-2.25,,,,,fine\n2,3000.5\n",
    "transposed": "t,0,1,2\nV,1.5,-2.25,3000.5\n",
    "errors in cells": "t V\n0 1.5 ± 0.1\n1 -2.25±0.1\n2 3000.5 +/- 2\n",
    "subtotals": LABELLED.replace("b,", "a Total,1,-0.75\nb,") + "Subtotal,2,3000.5\n",
    "statistics under labels": LABELLED + "Mean,1,1000\nStd dev,1,1700\nn,3,3\n",
    "header repeated over labels": LABELLED.replace("b,", "\nid,t,V\nb,"),
    "merged cells": workbook(
        merged=["A1:C1", "A2:A3", "B2:C2"],
        data=[["Run 3"], ["t", "reading"], [None, "V", "sd"], *zip(T, V, T, strict=True)],
    ),
    "carriage returns": CLEAN.replace("\n", "\r"),
    **{
        encoding: CLEAN.replace("V", "V (µV)").replace("-", "–").encode(encoding)
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
    },
    "workbook": workbook(
        cover=[["About"]],
        data=[[], [None, "t", "V"], *([None, *r] for r in zip(T, V, strict=True))],
    ),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_files_as_people_save_them(read, form):
    table = read(SAME_TABLE[form])
    assert table.column("t").values.tolist() == T
    assert table.column("V").values.tolist() == V


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("x\n1,5\n2\n", {}, [1.5, 2]),
        ("Title\nx\n1\n2\nEND\n", {}, [1, 2]),
        ("x\ninf\n2\n", {}, [np.inf, 2]),
        ("x,y\n#N/A,1\nNA,2\n-,3\n,4\n5,5\nnan,6\n", {}, [NAN, NAN, NAN, NAN, 5, NAN]),
        ("y,x\n1,TRUE\n2,false\n", {}, [1, 0]),
        ('x,y\n"1,234",1\n', {"decimal": ","}, [1.234]),
        ('x,y\n"1,234",1\n', {"decimal": "."}, [1234]),
        ('x,y\n"1,234",1\n"1,234,567",2\n', {}, [1234, 1234567]),
        ("x;y\n1.234;0,5\n950;1\n", {}, [1234, 950]),
        ("x;y\n1.234;0.5\n950;1\n", {}, [1.234, 950]),
        ("x\n2024-02-28\n2024-03-01\nNA\n", {}, [0, 2, NAN]),
        ("x\n01/02/2024\n13/02/2024\n", {}, [0, 12]),
        ("x\n01/02/24\n01/03/24\n", {"dates": "dmy"}, [0, 29]),
        ("x\n01/02/24\n01/03/24\n", {"dates": "mdy"}, [0, 1]),
        ('x,y\n5 Jan 2024,1\n"Feb 5, 2024",2\n', {}, [0, 31]),
        ("x,y\n2024-01-01T12:00+01:00,1\n2024-01-01 12:00:00.5Z,2\n", {}, [0, 3600.5]),
        ("x\n1:00:30 PM\n0:01:00\n1:23.5\n", {}, [46830, 60, 83.5]),
        ("x,y\nfurlongs,ells\n1,2\n", {"header": 1}, [1]),
        ("x\n23:58\n23:59\n0:01\n", {}, [86280, 86340, 86460]),
        ("x\n8:00\n15:00\n22:00\n0:30\n0:10\n", {}, [28800, 54000, 79200, 1800, 600]),
        ("x\n24-01-31\n24-02-01\n", {"dates": "ymd"}, [0, 1]),
        ("y,x\n1,1.5\n2,2.5\n3,4\n,8\n", {}, [1.5, 2.5, 4, NAN]),
        ("x\n1.5\n2.5\n5\n\n3\n1.8\n", {}, [1.5, 2.5, 5, NAN, NAN]),
        ("y,x\n1,1.5\n2,2.5\n3,4\n\n4,8\n", {}, [1.5, 2.5, 4, 8]),
        ("x,y\n1,2\n3,4\n\nx,z\n5,6\n", {"header": 1}, [1, 3]),
        ("x,y\n1,2\n3,4\n\nx,z\n5,6\n", {"header": 5}, [5]),
        ("x:y\n1:20\n", {"separator": ":"}, [1]),
        (workbook(a=[["x"], [1.234], [5], ["2.5"], [1e-7]]), {}, [1.234, 5, 2.5, 1e-7]),
        (workbook(a=[["x"], [1.234], ["2,5"]]), {"decimal": ","}, [1.234, 2.5]),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), {"sheet": "B"}, [2]),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), {"sheet": 2}, [2]),
        (workbook(a=[["x"], [date(2024, 1, 1)], [datetime(2024, 1, 1, 1)]]), {}, [0, 3600]),
        (workbook(a=[["x"], [time(0, 1)], [timedelta(hours=25)]]), {}, [60, 90000]),
    ],
    ids=lambda value: "workbook" if isinstance(value, bytes) else None,
)
def test_values(read, content, options, values):
    assert_array_equal(read(content, **options).column("x").values, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n1,1\n"1,234",2\n', r"'1,234' \('x', line 3\).*--decimal"),
        ("x\ty\n950\t1\n1,234\t2\n", "decimals or thousands"),
        ("x;y\n950;1\n1.234;2\n", "decimals or thousands"),
        ("x;y\n1.234;0,5\n2.345;1\n", "decimals or thousands"),
        ("x\n1,234\n2,345\n", "decimals or thousands"),
        ("x;y\n1,5;1\n2.5;2\n", "'2.5' at line 3.*one mark"),
        ("x\n01/02/2024\n", r"'01/02/2024' \('x', line 2\).*--dates"),
        ("x\n13/02/2024\n02/13/2024\n", "line 3, which is not a date"),
        ("x\n2024-01-01\n3\n", "line 3, which is not a date"),
        ("x,y\n1,1\noops,2\n3,3\n", "'oops' at line 3"),
        ("x,y,note\n1,1\n2,2\noops,3\n", "'oops' at line 4"),
        ("g,x\na,n.d.\na,1\nb,2\n", "'n.d.' at line 2"),
        ("x\n<0.1\n1\n2\n", "'<0.1' at line 2"),
        ("x\n1\n2\nn.d.\n", "'n.d.' at line 4"),
        ("x\n1\nabout 2\n3\n", "'about 2' at line 3"),
        ("x\n1\n2_0\n", "'2_0' at line 3"),
        ("x,y\n1 mV,1\n2 V,2\n", "same unit"),
        ("x,y\n0,1,5\n1,2,5\n", "too many cells in line 2.*Decimal commas"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "too few cells in line 3"),
        ('x,y,note\n1,2,"\n3,4,\n5,6,"\n', "opens at line 2"),
        ("x\n1700000000000000001\n1700000000000000002\n", "Subtract an origin"),
        ("x,x\n1,2\n", "could be the column"),
        ("x,y\n1,2\n3,4\n\nRun 2\nx,y\n5,6\n", "Another table starts at line 5.*--header 1"),
        ("x\n24-01-31\n24-02-01\n", "the day or the year.*ymd"),
        ("x y\n1 5 2\n2 6 3\n", "add the one that it lacks"),
        ("x\n1.23(4)\n2\n", "1.23 ± 0.04"),
        ("x,y\n1 ± 0.1,1\n2 ± 0.1 ± 0.2,2\n3 ± x,3\nfour ± 1,4\n5 ± 1,5\n", "'four' at line 5"),
        (workbook(a=[["y", "x"], [1, "=A2"]]), "formula has no value"),
        ("x,y\n", "no rows"),
        ("", "is empty"),
        ("\n# nothing\n", "no table"),
        (bytes(range(256)), "binary"),
        (b"PK\x03\x04 broken", "not a readable workbook"),
    ],
    ids=lambda value: "binary" if isinstance(value, bytes) else None,
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).column("x")


@pytest.mark.parametrize(
    "options",
    [
        {"separator": "::"},
        {"decimal": ";"},
        {"header": -1},
        {"header": True},
        {"dates": "ydm"},
        {"sheet": 1},
    ],
)
def test_bad_options_are_named(read, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("1,2\n3,4\n", "no header"),
        (CLEAN + "Total,3\n", "footer: line 5 (Total | 3)"),
        (CLEAN + "#3,4\n", "line 5 (#3 | 4)"),
        ("g,x\n#a,1\nb,2\n#c,3\n", "line 2 (#a | 1) and 1 more"),
        ("x\n1\n\n2\n", "Left out 1 line"),
        ("y;x\n1;1,100\n", "taken to mark decimals"),
        ("x\n1.5\n2\n3\n4\n10.5\n", "line 6 is the sum of the rows above"),
        ("x\n1.5\n-999\n2\n", "-999 at line 3"),
        ("x\n5%\n", "in %"),
        ("x\n2024-03-01\n2024-02-01\n", "days since 2024-02-01"),
        ("x\n23:59\n00:01\n", "falls back at line 3"),
        (workbook(a=[["x"], [1]], b=[["x"], [2]]), "--sheet 'b'"),
    ],
    ids=lambda value: "workbook" if isinstance(value, bytes) else None,
)
def test_notes_reach_the_rows(read, content, note):
    assert note in " ".join(complete_rows([read(content).column(-1)]).notes)


def test_rows_know_their_lines(read):
    table = read('# title\nt,V,note\n0,1,"a\nb"\n1,,\n\n2,3,\n')
    rows = complete_rows([table.column("t"), table.column("V")])
    assert [rows.place(0), rows.place(1)] == ["line 3", "line 7"]
    assert rows.notes == ("Left out 1 of 3 rows with a missing entry: line 5.",)


@pytest.mark.parametrize(
    ("content", "options", "names", "length"),
    [
        ("1,2\n3,4\n", {}, ("c1", "c2"), 2),
        ("Title\n1,2.5\n3,4\n", {}, ("c1", "c2"), 2),
        ("YUNITS\tABS\nNPOINTS\t2\nXYDATA\n800\t0.1\n799\t0.2\n", {}, ("c1", "c2"), 2),
        ("day,state\nNA,sun\n2,rain\n3,sun\n", {}, ("day", "state"), 3),
        ("day,state\n1, sun\n2,rain\n", {}, ("day", "state"), 2),
        ("sep=,\nstate,\nsun,\nrain,\n", {}, ("state",), 2),
        ("a,1,2,3\nb,4,5,6\n", {"header": 0}, ("c1", "c2", "c3", "c4"), 2),
        ("a,1\nb,2\n", {}, ("c1", "c2"), 2),
        ("1,5\n2,5\n", {"decimal": ","}, ("c1",), 2),
        ("2020,2021\n3,4\n", {"header": 1}, ("2020", "2021"), 1),
        ("from,1,2\n1,.5,.5\n2,1,0\n", {}, ("from", "1", "2"), 2),
        (",0,1\n0,.5,.5\n1,1,0\n", {}, ("", "0", "1"), 2),
        ("the weather\nlight rain\nsun\nlight rain\n", {}, ("the weather",), 3),
        ("a,b\nrain,sun\nsun,sun\n", {}, ("a", "b"), 2),
        ("rain\nsun\n", {"header": 0}, ("c1",), 2),
    ],
)
def test_names(read, content, options, names, length):
    table = read(content, **options)
    assert (table.names, len(table)) == (names, length)


def test_labels(read):
    table = read("g,n\nnone,1\n-,1.0\nNA,2\nnone,9007199254740993\nNone,9007199254740992\n")
    assert_array_equal(table.labels("g").values, [0, 1, NAN, 0, 2])
    assert "'none' and 'None' are different groups" in table.labels("g").notes[0]
    assert table.labels("n").values.tolist() == [0, 0, 1, 2, 3]


def test_errors_in_cells_are_a_column(read):
    assert read("t;V (mV)\n0;1,2 ± 0,04\n1;3\n").column("V_err").values[0] == 0.04
    with pytest.raises(InputError, match="line 2 is a percentage"):
        read("t,V\n0,1.2 ± 5%\n").column("V_err")
    assert read("V ± dV\n1.2 ± 0.04\n").names == ("V", "dV")


def test_dates_without_dashes_need_the_name(read):
    table = read("DATE,serial\n20240131,20240131\n20240201,20240201\n")
    assert [np.ptp(table.column(at).values) for at in (0, 1)] == [1, 70]


def test_a_label_merged_over_rows_belongs_to_each(read):
    table = read(workbook(merged=["A2:A3"], a=[["g", "x"], ["a", 1], [None, 2], ["b", 4]]))
    assert table.labels("g").values.tolist() == [0, 0, 1]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").column("V").values.tolist() == V


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "data.csv").touch()
    with pytest.raises(InputError, match=r"no file.*Did you mean 'data.csv'"):
        read_table(tmp_path / "dta.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(
    st.lists(st.tuples(finite, finite, st.text('ab ,;"|\n', max_size=6)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_numbers_round_trip_beside_any_remark(read, rows, separator, decimal):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["x", "y", "remark"])
    for *numbers, remark in rows:
        writer.writerow([*(f"{n:.16e}".replace(".", decimal) for n in numbers), remark])
    table = read(text.getvalue())
    assert table.column("x").values.tolist() == [row[0] for row in rows]
    assert table.column("y").values.tolist() == [row[1] for row in rows]
