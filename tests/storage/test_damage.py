"""A file that is not whole is refused in a sentence, and never gives other figures."""

import contextlib
import io
import json
import os
import pickle
import threading
import zipfile

import numpy as np
import pytest
from fixtures.saved import EXAMPLES, current_folder, figures
from hypothesis import given, settings
from hypothesis import strategies as st

import ulam
from ulam.engine import memory

SOUND = current_folder() / "jackknife.ulam"


def npy(array, save=np.save):
    save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return npy(header, np.lib.format.write_array_header_1_0) + bytes(32)


def test_every_truncation_is_refused(tmp_path):
    content, path = SOUND.read_bytes(), tmp_path / "cut.ulam"
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ulam.InputError, match="cut short"):
            ulam.load(path)


def test_no_changed_byte_changes_a_figure(tmp_path):
    content, path, expected = SOUND.read_bytes(), tmp_path / "hit.ulam", figures(ulam.load(SOUND))
    for place, byte in enumerate(content):
        path.write_bytes(content[:place] + bytes([byte ^ 1 << place % 8]) + content[place + 1 :])
        with contextlib.suppress(ulam.InputError):
            assert figures(ulam.load(path)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": "ulam-result"}', "It is JSON, as --json prints"),
        (b"x,y\n1,2\n", "not a saved result"),
        (pickle.dumps([1]), "not a saved result"),
        (npy(np.ones(2), np.savez), "not a saved result"),
    ],
    ids=["json", "table", "pickle", "npz"],
)
def test_other_files_are_told_apart(content, message, tmp_path):
    (path := tmp_path / "other").write_bytes(content)
    with pytest.raises(ulam.InputError, match=message):
        ulam.load(path)


@pytest.mark.parametrize("path", [".", "absent.ulam", "", "a\0b", None, 0])
def test_what_is_no_file(path):
    with pytest.raises(ulam.InputError, match=r"Cannot read|name of a file"):
        ulam.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d, m: d.update(version=99, ulam="7.0"), "later format.*'7.0'.*Upgrade"),
        (lambda d, m: d.update(version=0), "no version"),
        (lambda d, m: d.update(format="other"), "not a saved result"),
        (lambda d, m: d.pop("result"), "holds no result"),
        (lambda d, m: d["result"].update({"$type": "os.system"}), "unknown type, 'os.system'"),
        (lambda d, m: d["result"].update(__class__=1), "no field '__class__'"),
        (lambda d, m: d["result"].update(n="16"), "field 'n' of jackknife"),
        (lambda d, m: d["result"].update(level=7), "between 0 and 1"),
        (lambda d, m: d["result"].pop("factor"), "missing.*factor"),
        (lambda d, m: d["result"]["estimates"].pop(), "does not fit"),
        (lambda d, m: m.clear(), "a part is missing"),
        (lambda d, m: m.update({"arrays/0.npy": npy(np.array([print]))}), "not the array"),
        (lambda d, m: m.update({"arrays/0.npy": claiming((10**6, 10**6))}), "not the array"),
        (lambda d, m: m.update({"arrays/0.npy": npy(np.eye(2) * 1j)}), "not the array"),
        (lambda d, m: m.update({"ulam.json": "[" * 10**6}), "damaged"),
    ],
)
def test_sound_checksums_are_not_enough(edit, message, altered):
    with pytest.raises(ulam.InputError, match=message):
        ulam.load(altered("jackknife", edit))


def test_a_file_too_large_for_memory_is_refused_before_it_is_unpacked(altered, monkeypatch):
    monkeypatch.setattr(memory, "capacity", lambda: 2 * 10**8)
    path = altered("jackknife", lambda d, m: d.update(padding=" " * 10**7), zipfile.ZIP_DEFLATED)
    assert path.stat().st_size < 20_000
    with pytest.raises(ulam.InputError, match=r"^Opening .* would need 0\.3\d GB"):
        ulam.load(path)


def test_a_file_may_be_packed_again_or_come_from_another_kind_of_machine(altered):
    def swap_bytes(document, members):
        members |= {n: npy(np.load(io.BytesIO(m)).astype(">f8")) for n, m in members.items()}

    loaded = ulam.load(altered("jackknife", swap_bytes, zipfile.ZIP_DEFLATED))
    assert figures(loaded) == figures(ulam.load(SOUND))
    assert loaded.factor.dtype == float


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_file_may_come_down_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[SOUND.read_bytes()], daemon=True).start()
    assert str(ulam.load(pipe)) == str(ulam.load(SOUND))
    os.mkfifo(pipe := tmp_path / "broken")
    threading.Thread(target=pipe.write_bytes, args=[SOUND.read_bytes()[:99]], daemon=True).start()
    with pytest.raises(ulam.InputError, match="cut short"):
        ulam.load(pipe)


def places(tree):
    """Every container in a document, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


ODD_VALUES = [None, True, -1, 0, 10**30, 1e308, "", "x", [], {}, {"$type": "float", "value": "nan"}]
ODD_ARRAYS = [np.empty(0), np.empty((0, 0)), np.float64(1), np.ones(3, bool), np.ones((2, 2, 2))]


@settings(max_examples=150)
@given(st.sampled_from(list(EXAMPLES)), st.data())
def test_any_edit_gives_a_usable_result_or_a_refusal(altered, name, data):
    def edit(document, members):
        spots = list(places(document["result"]))
        donor, key = data.draw(st.sampled_from(spots))
        value = data.draw(st.sampled_from([json.loads(json.dumps(donor[key])), *ODD_VALUES]))
        holder, key = data.draw(st.sampled_from(spots))
        if data.draw(st.booleans()):
            holder[key] = value
        else:
            array = data.draw(st.sampled_from(ODD_ARRAYS))
            members[data.draw(st.sampled_from(sorted(members)))] = npy(array)

    try:
        result = ulam.load(altered(name, edit))
    except ulam.InputError as refusal:
        assert len(str(refusal)) < 500  # noqa: PT017
    else:
        assert result.correlation.shape == (len(result), len(result))
        assert all(len(estimate.interval(0.99)) == 2 for estimate in result)
