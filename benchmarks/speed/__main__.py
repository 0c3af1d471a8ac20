"""Prints a Markdown table of every row whose name holds one of the given words."""

import sys

from benchmarks.speed import (
    chains,
    fit_errors,
    fits,
    integrals,
    latency,
    operations,
    propagation,
    sampling,
    scaling,
    statistics,
    tables,
    variates,
)


def main():
    print("| Work | Measured | Target | |\n|---|---|---|---|")
    tools = fits, fit_errors, statistics, integrals, variates, propagation, chains, sampling
    for module in (*tools, operations, tables, scaling, latency):
        for row in module.rows():
            if not sys.argv[1:] or any(word in row.name for word in sys.argv[1:]):
                found, target, is_met = row.measure()
                verdict = "" if is_met else "missed"
                print(f"| {row.name} | {found} | {target} | {verdict} |", flush=True)


if __name__ == "__main__":  # Worker processes import this file.
    main()
