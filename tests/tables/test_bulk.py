import numpy as np
import pytest

from ulam.errors import InputError
from ulam.tables import bulk, read_table, times

NUMBERS = np.random.default_rng(0).normal(size=(1500, 2)).tolist()


def write(path, separator=",", decimal=".", middle=None):
    lines = [f"{x!r}|{y!r}|g{int(x > 0)}" for x, y in NUMBERS]
    if middle is not None:
        lines.insert(1200, middle)
    text = "\n".join(["# run", "x|y|group", *lines, "Total|1|"])
    path.write_text(text.replace(".", decimal).replace("|", separator))
    return path


def outcome(path):
    try:
        table = read_table(path)
        columns = [table.column("x"), table.column("y"), table.labels("group")]
    except InputError as error:
        return str(error)
    return len(table), [(c.values.tobytes(), c.place(1300), c.place(-1), c.notes) for c in columns]


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t.", " ."])
def test_the_shortcut_is_taken_and_exact(tmp_path, monkeypatch, separator, decimal):
    monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)
    table = read_table(write(tmp_path / "data", separator, decimal, "# pause\n"))
    assert isinstance(table, bulk.BulkTable)
    assert table.column("y").values.tolist() == [y for _, y in NUMBERS]


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize(
    "middle",
    [
        None,
        "",
        "#1|2|a",
        "x|y|group",
        "  # indented",
        "\nf|g|h",
        "---",
        "1|NA|a",
        "1|-|a",
        "1|oops|a",
        "1|2",
        "1|2|a|b",
        '1|2|"a\nb"',
        "1|2|a\r3|4|b",
        "1|2_0|a",
    ],
)
def test_the_shortcut_changes_nothing(tmp_path, monkeypatch, separator, middle):
    path = write(tmp_path / "data", separator, middle=middle)
    expected = outcome(path)
    monkeypatch.setattr(bulk, "STRETCH_BYTES", 3000)
    monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)
    assert outcome(path) == expected


@pytest.mark.parametrize(
    "row",
    [
        "2024-01-{d:02}|{1}|a",
        "{d}/02/2024 10:00|{1}|{d}",
        "{0} ± 1|{1}|a",
        "{d}%|{d}|true",
        "a|b|g{d}",
    ],
)
def test_the_shortcut_reads_dates_labels_and_spelled_numbers(tmp_path, monkeypatch, row):
    lines = [row.format(*pair, d=at % 28 + 1) for at, pair in enumerate(NUMBERS)]
    (path := tmp_path / "data").write_text("\n".join(["x|y|group", *lines]), "utf-8")
    expected = outcome(path), read_table(path).labels("group").values.tolist()
    monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)
    assert isinstance(read_table(path), bulk.BulkTable)
    assert (outcome(path), read_table(path).labels("group").values.tolist()) == expected


@pytest.mark.parametrize(("header", "row"), [(",x,y,note", ",{},{},"), ("y", "{1}")])
def test_the_shortcut_finds_the_right_column(tmp_path, monkeypatch, header, row):
    monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)
    (path := tmp_path / "data").write_text("\n".join([header, *(row.format(*r) for r in NUMBERS)]))
    table = read_table(path)
    assert isinstance(table, bulk.BulkTable)
    assert table.column("y").values.tolist() == [y for _, y in NUMBERS]
    assert not table.notes


def refuse(cells):
    raise ValueError


@pytest.mark.parametrize("shape", ["{}", "{} 10:00", "{}T10:00:05.250Z", "{} 01:02:03-03:30"])
@pytest.mark.parametrize(
    "odd",
    [
        "2024-03-04",
        "",
        "#N/A",
        "NA",
        "now",
        "2024",
        "2023-02-29",
        "2024-13-01",
        "2024-03-04 01:02:03+01:00",
    ],
)
def test_the_shortcut_for_iso_dates_changes_nothing(tmp_path, monkeypatch, shape, odd):
    dates = [shape.format(np.datetime64("2024-01-01") + day) for day in range(len(NUMBERS))]
    dates[1200] = shape.format(odd) if len(odd) == 10 else odd
    lines = [f"{date},{y},a" for date, (_, y) in zip(dates, NUMBERS, strict=True)]
    (path := tmp_path / "data").write_text("\n".join(["x,y,group", *lines]))
    with monkeypatch.context() as patch:
        patch.setattr(times, "iso_dates", refuse)
        expected = outcome(path)
    assert outcome(path) == expected
    monkeypatch.setattr(bulk, "SMALLEST_BYTES", 0)
    assert outcome(path) == expected
