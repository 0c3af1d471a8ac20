"""Prints a Markdown table of every row whose name holds one of the given words."""

import sys

from benchmarks.speed import chains, fits, integrals, latency, sampling, statistics, variates

print("| Work | Measured | Target | |\n|---|---|---|---|")
for module in (fits, statistics, integrals, variates, chains, sampling, latency):
    for row in module.rows():
        if not sys.argv[1:] or any(word in row.name for word in sys.argv[1:]):
            found, target, is_met = row.measure()
            print(f"| {row.name} | {found} | {target} | {'' if is_met else 'missed'} |", flush=True)
