import numpy as np
import pytest
from checkers import assert_frequencies

from ulam import InputError
from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes
from ulam.engine.seeds import choose_seed, key_of
from ulam.engine.streams import philox
from ulam.resampling.draws import Pools, draw_counts


@kernel
def run_philox(words):
    lanes = as_lanes(words)
    lanes[0], lanes[1] = philox(lanes[0], lanes[1], lanes[2])


# The known-answer vectors published with Random123.
@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ([0] * 4, [0] * 2, "6627e8d5e169c58dbc57ac4c9b00dbd8"),
        ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, "408f276d41c83b0ea20bc7c66d5451fd"),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            "d16cfe0994fdcceb5001e42024126ea1",
        ),
    ],
)
def test_philox_gives_the_published_answers(counter, key, expected):
    words = empty_lanes(3, dtype=np.int64)
    unsigned = words.view(np.uint64)
    for row, (low, high) in enumerate([key, counter[2:], counter[:2]]):
        unsigned[row] = high << 32 | low
    run_philox(words)
    assert {f"{left:016x}{right:016x}" for left, right in unsigned[:2].T} == {expected}


def counts_by_resample(key, resamples, rows):
    return (
        draw_counts(key, resamples, Pools.of(rows)).transpose(0, 2, 1).reshape(-1, rows).astype(int)
    )


@pytest.mark.parametrize("rows", [1, 2, 3, 10, 200, 256, 1025, 70_000, 2**20 + 1])
def test_a_resample_has_as_many_rows_as_the_data_each_equally_likely(rows):
    counts = counts_by_resample(5, range(max(8, 400_000 // rows)), rows)
    assert (counts.sum(axis=1) == rows).all()
    if rows > 1:
        assert_frequencies(counts.sum(axis=0), np.ones(rows))


def test_counts_have_the_multinomial_moments():
    rows, resamples = 10, 400_000
    covariance = np.cov(counts_by_resample(1, range(resamples), rows).T)
    assert covariance == pytest.approx(np.eye(rows) - 1 / rows, abs=8 / np.sqrt(resamples))


def test_five_rows_give_126_distinct_resamples():
    assert len(np.unique(counts_by_resample(2, range(100_000), 5), axis=0)) == 126


def test_a_resample_depends_on_its_number_and_not_on_its_block():
    whole = counts_by_resample(3, range(64), 37)
    assert (counts_by_resample(3, range(24, 48), 37) == whole[24:48]).all()


def test_neighbouring_seeds_are_independent():
    first, second = (counts_by_resample(key_of(s), range(4000), 50).ravel() for s in (7, 8))
    assert abs(np.corrcoef(first, second)[0, 1]) < 5 / np.sqrt(first.size)


def test_seeds():
    assert choose_seed(np.int64(5)) == 5
    assert choose_seed(None) != choose_seed(None)
    generator = np.random.default_rng(1)
    assert choose_seed(generator) == choose_seed(np.random.default_rng(1)) != choose_seed(generator)
    assert key_of(2**200) != key_of(2**200 + 2**100)


@pytest.mark.parametrize("rng", [-1, 1.5, "7", True])
def test_other_seeds_are_refused(rng):
    with pytest.raises(InputError, match="seed"):
        choose_seed(rng)
