import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from ulam.engine.accumulators import Moments
from ulam.engine.linalg import norms, product, triangular_factor


@given(st.integers(1, 49), st.sampled_from([1e-200, 1.0, 1e200]), st.sampled_from([0, 2.0**30]))
def test_merged_moments_lose_nothing_to_scale_or_offset(cut, scale, offset):
    whole_numbers = np.random.default_rng(cut).integers(-99, 99, (50, 3)).astype(float)
    samples = (whole_numbers + offset) * 2.0 ** round(np.log2(scale))
    merged = Moments.of(samples[:cut]).merge(Moments.of(samples[cut:]))
    unit = 2.0 ** round(np.log2(scale))
    factor = merged.factor / unit
    assert factor @ factor.T == pytest.approx(np.cov(whole_numbers.T), rel=1e-11, abs=1e-10)
    assert merged.mean / unit == pytest.approx(whole_numbers.mean(axis=0) + offset, rel=1e-13)


def test_moments_of_many_tiles():
    samples = np.random.default_rng(0).normal(size=(50_000, 2))
    factor = Moments.of(samples).factor
    assert factor @ factor.T == pytest.approx(np.cov(samples.T), rel=1e-10)


@pytest.mark.parametrize("scale", [0.0, 1e-200, 1.0, 1e200])
def test_norms_at_any_scale(scale):
    assert norms(np.array([[3.0, 4.0]]) * scale) == pytest.approx([5 * scale], rel=1e-15, abs=0)


def test_linear_algebra_gives_the_same_bits_on_any_number_of_blas_threads():
    tall = np.random.default_rng(0).normal(size=(60_000, 12))

    def bits(threads):
        with threadpool_limits(threads):
            return triangular_factor(tall).tobytes(), product(tall[:, 0], tall).tobytes()

    assert bits(1) == bits(2) == bits(5)
