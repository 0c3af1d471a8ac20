import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import ulam
from ulam.engine import archive
from ulam.engine.codec import stored


@stored("test.progress", lasting=False)
class Progress(NamedTuple):
    done: int
    totals: np.ndarray


def test_load_passes_over_other_sections(tmp_path):
    result, path = ulam.jackknife([1.0, 2, 4, 8, 9, 3], np.mean), tmp_path / "run.ulam"
    archive.write(
        path, **result._sections(), resume={(1, 2): [Progress(3, np.arange(3)), -math.inf]}
    )
    assert str(ulam.load(path)) == str(result)
    progress, number = archive.read(path, "resume")[1, 2]
    assert (progress.done, progress.totals.tolist(), number) == (3, [0, 1, 2], -math.inf)
    assert archive.read(path, "absent") is None


def test_working_state_is_no_part_of_a_result(tmp_path):
    archive.write(tmp_path / "run.ulam", result=Progress(3, np.arange(3)))
    with pytest.raises(ulam.InputError, match="unknown type"):
        ulam.load(tmp_path / "run.ulam")


@stored("test.run", omit=["function"], lasting=False)
@dataclass
class Run:
    seed: int
    function: "NeverImported | None" = None  # noqa: F821


def test_an_omitted_field_comes_back_as_its_default(tmp_path):
    archive.write(tmp_path / "run.ulam", resume=Run(1, print))
    assert archive.read(tmp_path / "run.ulam", "resume") == Run(1, None)


def test_an_array_that_is_met_twice_is_stored_once(tmp_path):
    array = np.arange(10_000.0)
    archive.write(tmp_path / "run.ulam", resume=[array, array])
    first, second = archive.read(tmp_path / "run.ulam", "resume")
    assert first is second
    assert (tmp_path / "run.ulam").stat().st_size < 1.1 * array.nbytes


KEYS = st.sampled_from(["$type", "array", "items"]) | st.text(max_size=3) | st.integers()
LEAVES = st.none() | st.booleans() | st.floats() | KEYS
ARRAYS = arrays(
    st.sampled_from(["f8", "f4", "i8", "u1", "?"]), array_shapes(min_dims=0, min_side=0, max_side=3)
)
TREES = st.recursive(
    LEAVES | ARRAYS | ARRAYS.map(np.transpose),
    lambda trees: st.lists(trees) | st.lists(trees).map(tuple) | st.dictionaries(KEYS, trees),
    max_leaves=8,
)


@given(TREES)
def test_any_tree_comes_back_as_it_was(tmp_path_factory, tree):
    path = tmp_path_factory.getbasetemp() / "tree.ulam"
    archive.write(path, tree=tree)
    with np.printoptions(floatmode="unique"):
        assert repr(archive.read(path, "tree")) == repr(tree)
