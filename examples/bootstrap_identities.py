"""What drawing N rows of N with replacement implies, and the jackknife of a mean."""

import itertools
import math
import warnings

import numpy as np

import ulam

N = 10
x = np.array([4.1, 5.3, 3.8, 6.0, 4.9, 4.4, 5.6, 3.5, 5.1, 4.7])


def row_counts(rows):
    """How often each resample holds each row: the sums of an identity matrix's columns."""
    # A count rests on one row, so Ulam warns against its interval. Only the draws matter here.
    with warnings.catch_warnings(action="ignore", category=ulam.UnreliableResultWarning):
        return ulam.bootstrap(np.eye(rows), "sum", n_resamples=10**5, rng=1).replicates.round()


# One resample of 10 rows has a chance of 10⁻¹⁰, so those are listed. All of 5 rows turn up.
seen = len(np.unique(row_counts(5), axis=0))
listed = sum(1 for _ in itertools.combinations_with_replacement(x, N))
print("Distinct resamples: C(2N − 1, N)")
print(f"  of 5 rows   {seen:<6}  exact {math.comb(9, 5)}")
print(f"  of 10 rows  {listed:,}  exact {math.comb(19, 10):,}")

moments = ["mean(x)", "var(x)", "cov(x, y)"]
mean, variance, covariance = ulam.jackknife(row_counts(N)[:, :2], moments)
print("A row's count")
print(f"  mean                     {mean:.4f}   exact 1")
print(f"  variance                 {variance:.4f}   exact {(N - 1) / N}")
print(f"  covariance with another  {covariance:.4f}  exact {-1 / N}")

spread = ulam.bootstrap(x, "mean", n_resamples=10**6, rng=1).error ** 2
pseudo_values = ulam.jackknife(x, "mean").pseudo_values[:, 0]
print("The bootstrap variance of a mean: (N − 1)/N times s²/N")
print(f"  about {spread:.5f}  exact {(N - 1) / N * x.var(ddof=1) / N:.5f}")
print("The pseudo-values of a mean are the data")
print(" ", *pseudo_values.round(9), " exact", *x)
