"""What one release has saved, every later one opens."""

import json
import zipfile

import pytest
from fixtures.saved import EXAMPLES, FOLDER, current_folder, figures, layout

import ulam
from ulam.engine import archive

FILES = sorted(FOLDER.glob("format-*/*.ulam"))


def assert_holds(found, expected, place="result"):
    """A later release may add keys."""
    if isinstance(expected, dict):
        for key, entry in expected.items():
            assert_holds(found[key], entry, f"{place}[{key!r}]")
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair, place)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-14, nan_ok=True), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_of_any_release_gives_the_figures_that_it_was_saved_with(path):
    assert_holds(figures(ulam.load(path)), json.loads(path.with_suffix(".json").read_text()))


def test_no_stored_type_changes_within_a_version_of_the_format():
    recorded = json.loads((current_folder() / "layout.json").read_text())
    assert layout() == recorded, "See 'Changing the format' in docs/saved-files.md."


def test_every_version_and_every_type_has_a_file():
    versions = {f"format-{version + 1}" for version in range(archive.current_version())}
    assert {path.parent.name for path in FILES} == versions
    documents = ""
    for name in EXAMPLES:
        with zipfile.ZipFile(current_folder() / f"{name}.ulam") as file:
            documents += file.read("ulam.json").decode()
    assert [name for name in layout() if f'"$type": "{name}"' not in documents] == []


def test_the_manual_gives_every_field_of_every_type():
    rows = (FOLDER.parent.parent / "docs" / "saved-files.md").read_text("utf-8").splitlines()
    types = layout()
    for name, fields in types.items():
        *_, row = (row for row in rows if row.startswith(f"| `{name}` |"))
        named = {"result", "estimate"} | {base for base in types if f"`{base}`" in row}
        bases = [base for base in named - {name} if types[base].keys() <= {*fields}]
        own = set(fields).difference(*(types[base] for base in bases))
        assert [field for field in own if f"`{field}`" not in row] == [], name


def test_upgrades_run_in_order_from_the_files_own_version(altered, monkeypatch, tmp_path):
    def as_it_once_was(document, members):
        result = document["result"]
        result |= {"$type": "resampled", "half": result.pop("n_resamples") / 2}

    def rename(name, fields):
        return "bootstrap" if name == "resampled" else name, fields

    def double(name, fields):
        if name == "bootstrap":
            fields["n_resamples"] = round(2 * fields.pop("half"))
        return name, fields

    expected = figures(ulam.load(current_folder() / "bootstrap.ulam"))
    old = altered("bootstrap", as_it_once_was)
    monkeypatch.setattr(archive, "UPGRADES", [*archive.UPGRADES, rename, double])
    ulam.load(old).save(new := tmp_path / "new.ulam")
    assert figures(ulam.load(old)) == figures(ulam.load(new)) == expected
    monkeypatch.undo()
    with pytest.raises(ulam.InputError, match=r"later format.*Upgrade"):
        ulam.load(new)
