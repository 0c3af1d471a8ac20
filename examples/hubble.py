"""Hubble and Humason's velocity-magnitude relation, with three kinds of error."""

from pathlib import Path

import ulam

fit = ulam.fit("log10(v) ~ a + b*m", Path(__file__).with_name("hubble.csv"))
jackknife = fit.jackknife()["b"]
pairs = fit.bootstrap(10**6, scheme="pairs", interval="percentile", rng=1)["b"]
corrected, (low, high) = jackknife.bias_corrected, pairs.interval()

print(f"covariance  {fit['b'].value:.6f} ± {fit['b'].error:.6f}     exact 0.196669 ± 0.008444")
print(f"jackknife   {corrected:.6f} ± {jackknife.error:.6f}     exact 0.198638 ± 0.007687")
print(f"pairs       {pairs.median:.4f} ({low:.4f}, {high:.4f})  exact 0.1973 (0.1879, 0.2023)")
