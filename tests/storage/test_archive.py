import math
from typing import NamedTuple

import numpy as np
import pytest

import ulam
from ulam.engine import archive
from ulam.engine.codec import stored
from ulam.results.saving import save


@stored("test.progress", lasting=False)
class Progress(NamedTuple):
    done: int
    totals: np.ndarray


def test_load_passes_over_other_sections(tmp_path):
    result, path = ulam.jackknife([1.0, 2, 4, 8, 9, 3], np.mean), tmp_path / "run.ulam"
    save(result, path, resume={(1, 2): [Progress(3, np.arange(3)), -math.inf]})
    assert str(ulam.load(path)) == str(result)
    progress, number = archive.read(path, "resume")[1, 2]
    assert (progress.done, progress.totals.tolist(), number) == (3, [0, 1, 2], -math.inf)
    assert archive.read(path, "absent") is None


def test_working_state_is_no_part_of_a_result(tmp_path):
    archive.write(tmp_path / "run.ulam", result=Progress(3, np.arange(3)))
    with pytest.raises(ulam.InputError, match="unknown type"):
        ulam.load(tmp_path / "run.ulam")
