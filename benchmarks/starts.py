"""How often a fit with no start finds the best optimum: `python -m benchmarks.starts`.

Each case is drawn on x in [0, 1] with y near 1, and then put in random units. It is solved if its
χ² is no higher than that of a fit started from the truth. Cases for which even that fit fails are
left out. A refusal counts as flagged.
"""

import argparse
import collections
import time
import warnings
from typing import NamedTuple

import numpy as np

import ulam
from ulam.functions.formula import Formula

SEARCH_CODES = {"rival-optimum", "doubtful-start", "not-converged"}
TIMESTAMP = 1.7e9


class Case(NamedTuple):
    model: object
    x: np.ndarray
    truth: dict


class Lab:
    """Random units and designs."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)
        self.uniform = self.generator.uniform
        self.X, self.Y = (
            10 ** self.uniform(-30, 30, 2) if seed % 2 else 10 ** self.uniform(-2, 3, 2)
        )
        self.rows = int(self.log(60, 1500))
        self.origin = 0.0

    def log(self, low, high):
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def sign(self):
        return self.generator.choice([-1, 1])

    def grid(self, low=0.0, high=1.0, *, shifted=False):
        """Even or random; if shifted, perhaps far from zero or on timestamps."""
        kind = self.generator.integers(3) if shifted else 0
        if kind == 2:
            self.X, self.origin = self.log(1e3, 1e7), TIMESTAMP
        elif kind == 1:
            self.origin = self.X * self.log(1, 100)
        is_even = self.uniform() < 0.7
        u = np.linspace(low, high, self.rows) if is_even else self.uniform(low, high, self.rows)
        return self.origin + self.X * u

    def decades(self, low, high):
        return self.X * np.geomspace(low, high, min(self.rows // 4, 60))

    def place(self, low=0.2, high=0.8):
        return self.origin + self.X * self.uniform(low, high)


SHAPES = {
    "Gaussian": "a{k}*exp(-(x - m{k})^2/(2*s{k}^2))",
    "Lorentzian": "a{k}*s{k}^2/((x - m{k})^2 + s{k}^2)",
    "pseudo-Voigt": "a{k}*(f/(1 + ((x - m{k})/s{k})^2) + (1 - f)*exp(-log(2)*((x - m{k})/s{k})^2))",
}


def peaks(shape, count):
    def case(lab):
        lab.rows = max(lab.rows, 80 * count)
        x, sign, truth = lab.grid(shifted=True), lab.sign(), {}
        for k in range(count):
            truth[f"a{k}"] = sign * lab.Y * lab.uniform(0.3, 1)
            truth[f"m{k}"] = lab.place((k + 0.25) / count, (k + 0.75) / count)
            truth[f"s{k}"] = lab.X * lab.log(2 / lab.rows, 0.15 / count)
        truth |= {"c": lab.Y * lab.uniform(0, 3), "d": lab.Y / lab.X * lab.uniform(-0.3, 0.3)}
        truth |= {"f": lab.uniform(0.2, 0.8)} if "Voigt" in shape else {}
        terms = " + ".join(SHAPES[shape].format(k=k) for k in range(count))
        return Case(f"{terms} + c + d*(x - {float(lab.origin)!r})", x, truth)

    return case


def voigt(lab):
    from scipy.special import voigt_profile

    def model(x, area, m, s, g, c):
        return area * voigt_profile(x - m, s, g) + c

    x, width = lab.grid(shifted=True), lab.X * lab.log(0.02, 0.06)
    shape = {"m": lab.place(), "s": width, "g": width * lab.log(0.5, 2)}
    return Case(model, x, {"area": 5 * lab.Y * width, **shape, "c": lab.Y})


def spectral_line(lab):
    truth = {"h": lab.sign() * 8e-17, "m": 6563 + lab.uniform(-30, 30), "s": lab.log(0.7, 8)}
    x = np.linspace(6500, 6620, max(lab.rows, 200))
    return Case("h*exp(-0.5*((x - m)/s)^2) + c", x, truth | {"c": 1e-16})


def wave(lab, low=1.5):
    return {
        "a": lab.Y,
        "w": 2 * np.pi * lab.log(low, lab.rows / 3) / lab.X,
        "p": lab.uniform(-3, 3),
    }


def sine(lab):
    x = lab.grid(shifted=True)
    return Case("a*sin(w*x + p) + c", x, wave(lab) | {"c": 3 * lab.Y})


def damped_sine(lab):
    x, (a, w, p) = lab.grid(), wave(lab, 3).values()
    truth = {"a": a, "tau": lab.X * lab.log(0.15, 2), "T": 2 * np.pi / w, "p": p, "c": lab.Y}
    return Case("a*exp(-x/tau)*cos(2*pi*x/T + p) + c", x, truth)


def beats(lab):
    x, one = lab.grid(), wave(lab, 8)
    other = {"b": 0.7 * lab.Y, "v": one["w"] + 2 * np.pi * lab.uniform(1, 4) / lab.X, "q": 1.0}
    return Case("a*sin(w*x + p) + b*sin(v*x + q)", x, one | other)


def simple(model, design, truth):
    def case(lab):
        x = design(lab)
        return Case(model, x, truth(lab, lab.X, lab.Y))

    return case


def shifted(lab):
    return lab.grid(shifted=True)


def doses(lab):
    return lab.decades(0.01, 100)


ZOO = {
    **{f"{n} {shape}": peaks(shape, n) for shape in SHAPES for n in (1, 2, 3, 4)},
    "Voigt": voigt,
    "spectral line": spectral_line,
    "sine": sine,
    "damped sine": damped_sine,
    "beats": beats,
    "decay": simple(
        "a*exp(-x/tau) + c", Lab.grid, lambda r, X, Y: {"a": Y, "tau": X * r.log(0.03, 1), "c": Y}
    ),
    "two decays": simple(
        "a*exp(-k*x) + b*exp(-q*x) + c",
        Lab.grid,
        lambda r, X, Y: {
            "a": Y,
            "k": r.log(2, 4) / X,
            "b": r.sign() * Y,
            "q": r.log(15, 40) / X,
            "c": Y,
        },
    ),
    "logistic": simple(
        "c + a/(1 + exp(-k*(x - m)))",
        shifted,
        lambda r, X, Y: {"c": Y, "a": r.sign() * Y, "k": r.log(8, 60) / X, "m": r.place()},
    ),
    "Hill": simple(
        "c + a*x^n/(K^n + x^n)",
        doses,
        lambda r, X, Y: {"c": Y / 5, "a": Y, "n": r.log(0.7, 3), "K": X * r.log(0.1, 10)},
    ),
    "Michaelis-Menten": simple(
        "V*x/(K + x)", Lab.grid, lambda r, X, Y: {"V": Y, "K": X * r.log(0.02, 1)}
    ),
    "power law": simple(
        "a*x^n + c",
        lambda r: r.grid(0.1, 1),
        lambda r, X, Y: {"n": (n := r.sign() * r.uniform(0.4, 3)), "a": Y / X**n, "c": Y},
    ),
    "Arrhenius": simple(
        "A*exp(-E/(1.380649e-23*x))",
        lambda r: np.linspace(280, 400, r.rows // 4),
        lambda r, X, Y: {"A": Y, "E": r.log(3e-20, 2e-19)},
    ),
    "Planck": simple(
        "A/x^5/(exp(0.014388/(x*T)) - 1)",
        lambda r: np.linspace(2e-7, 3e-6, r.rows),
        lambda r, X, Y: {"A": Y, "T": r.log(1500, 12000)},
    ),
    "step": simple(
        "c + a*erf((x - m)/s)",
        shifted,
        lambda r, X, Y: {"c": Y, "a": r.sign() * Y, "m": r.place(), "s": X * r.log(0.03, 0.2)},
    ),
    "kink": simple(
        "c + b*max(x - k, 0)",
        shifted,
        lambda r, X, Y: {"c": Y, "b": r.sign() * Y / X, "k": r.place()},
    ),
    "resonance": simple(
        "A/sqrt((w^2 - x^2)^2 + (g*x)^2)",
        lambda r: r.grid(0.05, 1),
        lambda r, X, Y: {"A": Y * X * X, "w": r.place(), "g": X * r.log(0.02, 0.2)},
    ),
}

# Written after the search was, as a check on it.
UNSEEN = {
    "Fano": simple(
        "a*(q + (x - m)/g)^2/(1 + ((x - m)/g)^2) + c",
        shifted,
        lambda r, X, Y: {
            "a": Y,
            "q": r.log(0.5, 3),
            "m": r.place(),
            "g": X * r.log(0.02, 0.1),
            "c": Y,
        },
    ),
    "stretched decay": simple(
        "a*exp(-(x/tau)^b) + c",
        doses,
        lambda r, X, Y: {"a": Y, "tau": X * r.log(0.3, 5), "b": r.uniform(0.4, 1.5), "c": Y},
    ),
    "Gompertz": simple(
        "a*exp(-b*exp(-k*x))",
        Lab.grid,
        lambda r, X, Y: {"a": Y, "b": r.log(2, 30), "k": r.log(5, 15) / X},
    ),
    "log-normal": simple(
        "a/x*exp(-(log(x) - m)^2/(2*s^2))",
        doses,
        lambda r, X, Y: {"a": Y * X, "m": np.log(X * r.log(0.3, 10)), "s": r.uniform(0.3, 1)},
    ),
    "single slit": simple(
        "a*sinc((x - m)/w)^2 + c",
        shifted,
        lambda r, X, Y: {"a": Y, "m": r.place(), "w": X * r.log(0.05, 0.2), "c": Y / 10},
    ),
    "wave packet": simple(
        "a*exp(-((x - m)/s)^2)*cos(w*(x - m) + p)",
        shifted,
        lambda r, X, Y: wave(r, 8) | {"m": r.place(), "s": X * r.log(0.1, 0.3)},
    ),
    "chirp": simple(
        "a*sin(w*x + k*x^2 + p)",
        Lab.grid,
        lambda r, X, Y: {"a": Y, "w": r.log(10, 40) / X, "k": r.log(5, 30) / X**2, "p": 1.0},
    ),
    "Morse": simple(
        "D*(1 - exp(-a*(x - m)))^2 + c",
        lambda r: r.grid(0.2, 1),
        lambda r, X, Y: {"D": Y, "a": r.log(4, 8) / X, "m": r.place(0.28, 0.35), "c": -Y},
    ),
    "Bateman": simple(
        "D*k/(k - q)*(exp(-q*x) - exp(-k*x))",
        Lab.grid,
        lambda r, X, Y: {"D": Y, "k": r.log(10, 30) / X, "q": r.log(1, 4) / X},
    ),
    "diode": simple(
        "I*(exp(x/V) - 1)", Lab.grid, lambda r, X, Y: {"I": Y, "V": X * r.log(0.05, 0.5)}
    ),
    "broken power law": simple(
        "a*where(x < k, (x/k)^p, (x/k)^q)",
        lambda r: r.decades(0.1, 10),
        lambda r, X, Y: {
            "a": Y,
            "k": X * r.log(0.5, 2),
            "p": r.uniform(0.3, 2),
            "q": -r.log(0.3, 2),
        },
    ),
    "peak on a decay": simple(
        "a*exp(-x/tau) + h/cosh((x - m)/s)^2",
        Lab.grid,
        lambda r, X, Y: {"a": Y, "tau": X * r.log(0.2, 1), "h": Y / 3, "m": r.place(), "s": X / 25},
    ),
}


def measured(case, lab, noise):
    if callable(case.model):
        clean = case.model(case.x, **case.truth)
    else:
        clean = Formula(case.model).evaluate({"x": case.x, "pi": np.pi, **case.truth})
    return clean + np.ptp(clean) * noise * lab.log(0.05, 1) * lab.generator.normal(size=len(clean))


def trial(make, seed, noise, **options):
    """The verdict on one case, and the seconds it took."""
    lab = Lab(seed)
    case = make(lab)
    y = measured(case, lab, noise)
    try:
        guided = ulam.fit(case.model, case.x, y, p0=case.truth)
    except ulam.InputError:
        return "left out", 0.0
    began = time.process_time()
    try:
        fit = ulam.fit(case.model, case.x, y, **options)
    except ulam.InputError:
        return "flagged", time.process_time() - began
    taken = time.process_time() - began
    is_flagged = any(problem.code in SEARCH_CODES for problem in fit.problems)
    if fit.chi2 < guided.chi2 * (1 + 0.1 / fit.dof):
        return "solved, but flagged" if is_flagged else "solved", taken
    # As at a kink, where each row makes a shallow optimum.
    if (np.abs(fit.values - guided.values) < guided.errors).all():
        return "solved, but flagged" if is_flagged else "solved", taken
    return "flagged" if is_flagged else "silently wrong", taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the families whose names hold one of these")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0.04, help="the most, over the range of y")
    parser.add_argument("--opaque", action="store_true", help="hide the models' graphs")
    parser.add_argument(
        "--unseen", action="store_true", help="the families written after the search"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", ulam.UnreliableResultWarning)
    totals = collections.Counter()
    for number, (name, make) in enumerate((UNSEEN if options.unseen else ZOO).items()):
        if options.names and not any(part in name for part in options.names):
            continue
        seeds = [1000 * number + options.first_seed + k for k in range(options.seeds)]
        verdicts, times = zip(
            *(trial(make, s, options.noise, compile=not options.opaque) for s in seeds), strict=True
        )
        totals.update(verdicts)
        misses = [f"{v} ({s})" for s, v in zip(seeds, verdicts, strict=True) if v != "solved"]
        line = f"{name:18} {verdicts.count('solved'):3} solved {1000 * np.median(times):6.0f} ms"
        print(line, ", ".join(misses), flush=True)
    print(dict(totals))


if __name__ == "__main__":
    main()
