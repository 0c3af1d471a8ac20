"""Hubble and Humason's velocity-magnitude relation, with three kinds of error."""

from pathlib import Path

import ulam

fit = ulam.fit("log10(v) ~ a + b*m", Path(__file__).with_name("hubble.csv"))
jackknife = fit.jackknife()
pairs = fit.bootstrap(10**6, scheme="pairs", interval="percentile", rng=1)

print("The fit, with covariance errors")
for name, exact in {"a": "0.548404 ± 0.132377", "b": "0.196669 ± 0.008444"}.items():
    print(f"  {name}  {fit[name]:.6f}  exact {exact}")

print("The jackknife, corrected for bias")
for name, exact in {"a": "0.515307 ± 0.133011", "b": "0.198638 ± 0.007687"}.items():
    estimate = jackknife[name]
    print(f"  {name}  {estimate.bias_corrected:.6f} ± {estimate.error:.6f}  exact {exact}")

print("The pairs bootstrap's median and 68.27% range, beside those of all 92,378 resamples")
for name, exact in {"a": "0.5383 (0.4504, 0.6987)", "b": "0.19731 (0.18794, 0.20225)"}.items():
    low, high = pairs[name].interval()
    print(f"  {name}  about {pairs[name].median:.5f} ({low:.5f}, {high:.5f})  exact {exact}")
