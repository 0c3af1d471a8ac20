"""NIST's Statistical Reference Datasets, as tables and formulas."""

import json

import numpy as np


def problems(folder, kind):
    return {
        entry["name"]: entry for entry in json.loads((folder / f"nist/{kind}.json").read_text())
    }


def columns(folder, problem):
    lines = (folder / "nist" / problem["file"]).read_text().splitlines()
    data = np.loadtxt(lines[problem["first_data_line"] - 1 : problem["last_data_line"]], ndmin=2)
    return dict(zip(problem.get("columns", ["y"]), data.T, strict=True))


def formula(problem):
    return f"{problem.get('response_transform') or 'y'} ~ {problem['model']}"


def digits(found, certified):
    """The fewest correct digits; absolute ones where the certified value is zero."""
    certified = np.asarray(certified)
    worst = np.max(np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified)))
    return -np.log10(max(worst, 1e-16))
