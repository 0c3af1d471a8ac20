"""Prints a Markdown table of coverage (%) and relative median width, at 68.27% and at 95%."""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.coverage.designs import DESIGNS
from benchmarks.coverage.trials import LEVELS, tally, trial
from ulam import InputError

COLUMNS = "default exact covariance SciPy percentile basic bca studentized wild residual jackknife"


def run(name, only_default, seed):
    try:
        return trial(DESIGNS[name], seed, only_default=only_default)
    except InputError:  # A refused data set is a problem, and its interval covers nothing.
        return True, {}


def cell(coverages, widths):
    return "{:.1f} / {:.1f} ({:.2f} / {:.2f})".format(*100 * coverages, *widths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only designs whose names start so")
    parser.add_argument("--sets", type=int, default=4000, help="data sets for each design")
    parser.add_argument("--only-default", action="store_true")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    columns = COLUMNS.split()[: 2 if options.only_default else None]
    errors = (100 * math.sqrt(level * (1 - level) / options.sets) for level in LEVELS)
    print("{} data sets each; binomial errors {:.2f} / {:.2f}.\n".format(options.sets, *errors))
    print(f"| Design | problems (%) | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 2)}")
    with ProcessPoolExecutor(options.workers) as pool:
        for name, design in DESIGNS.items():
            if not options.words or name.startswith(tuple(options.words)):
                job = partial(run, name, options.only_default)
                trials = list(pool.map(job, range(options.sets), chunksize=100))
                found, alarms = tally(design, trials), np.mean([alarm for alarm, _ in trials])
                cells = [cell(*found[column]) if column in found else "" for column in columns]
                print(f"| {name} | {100 * alarms:.1f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
