"""Error bars that do not explain the scatter, and what to quote instead."""

import argparse
import warnings

import ulam

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", help="the 25 pressure ratios, in columns radius, ratio and error")
table, line = parser.parse_args().table, "ratio ~ a + b*radius"

warnings.simplefilter("ignore", ulam.UnreliableResultWarning)  # Its problem is printed below.
fit = ulam.fit(line, table, sigma="error")
pairs = fit.bootstrap(10**6, scheme="pairs", interval="percentile", rng=1)["a"]
low, high = pairs.interval()

print("The intercept, with the error bars")
print(f"  covariance       {fit['a']:.3f}  exact 0.905 ± 0.038")
print(f"  Δχ² = 1          {fit.profile()['a']:.3f}  exact 0.905 ± 0.038")
print(f"  χ², dof          {fit.chi2:.1f}, {fit.dof}      exact 101.8, 23")
print(f"  jackknife error  {fit.jackknife()['a'].error:.3f}          exact 0.159")
print(f"  pairs  about {pairs.median:.3f} ({low:.3f}, {high:.3f})  exact 0.917 (0.796, 1.063)")

plain = ulam.fit(line, table).jackknife()["a"]
print("Without them")
print(f"  best value  {plain.value:.4f}           exact 1.1243")
print(f"  jackknife   {plain.bias_corrected:.4f} ± {plain.error:.4f}  exact 1.1188 ± 0.0783")

comparison = fit.compare(rng=1)
print(f"\nProblem: {fit.problems[0].message}")
print(f"Recommended: {comparison.recommended}, which gives a = {comparison['a']}.")
