"""Each sampler settles on an exactly known law, and reports honest errors."""

import numpy as np
import pytest
from checkers import FALSE_ALARM, assert_rate
from scipy import stats

import ulam
from ulam.engine.scheduler import Scheduler
from ulam.mcmc import independence
from ulam.mcmc.bounds import Bounds
from ulam.mcmc.chains import Chains
from ulam.mcmc.kernel import Tuning
from ulam.mcmc.rung import Core, Modes
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.target import Target

BOUNDS = [(0, None), (0, 1), (None, 0), None]
LAWS = [stats.gamma(3), stats.beta(2, 3), stats.expon(), stats.norm()]
# A poor picture of the density, so that only the acceptance rule can make the draws right.
CENTRE = np.array([0.5, 0.0, -0.5, 0.5])
ROOT = np.array([[1, 0, 0, 0], [0.3, 1.2, 0, 0], [-0.3, 0.2, 1.6, 0], [0.4, 0.5, 0.1, 1.2]])


def log_density(p):
    a, b, c, d = p
    return 2 * np.log(a) - a + np.log(b) + 2 * np.log(1 - b) + c - (d - 2 * b) ** 2 / 2


def last_draws(
    sampler, density=log_density, betas=(1.0,), root=ROOT, chains=2048, shares=(1.0,), cored=False
):
    """One from each of many chains, so that they are independent."""
    target = Target.of(density, None, BOUNDS, None, (), vectorized=False, compile=True)
    rungs = len(betas)
    roots, leaps = np.array([root] * rungs), np.full(rungs, 3.0 * bool(SAMPLERS[sampler].duration))
    widths = 0.6 ** np.arange(len(shares))[:, None]
    log_peaks = np.log(shares) - 4 * np.log(widths[:, 0])
    modes = Modes(CENTRE + widths - 1, root * widths[..., None], np.array(shares), log_peaks)
    core = independence.normal_core(4) if cored else Core()
    tuning = Tuning(
        np.array(betas), np.ones(4), np.full(4, 0.25), CENTRE, roots, leaps, 0.0, core, modes
    )
    walkers = Chains(target, np.zeros((rungs, 4, chains)), 1, Scheduler(1, False))
    steps = np.full(rungs, 0.45 if sampler == "hmc" else 0.8)
    stretch, _ = walkers.advance(sampler, tuning, steps, 1, 300)
    return target.bounds.constrain(stretch.draws[..., 0].T)[0]


def assert_exact(points):
    a, b, c, d = points.T
    for values, law in zip([a, b, -c, d - 2 * b], LAWS, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize(
    "options",
    [{}, {"root": ROOT.diagonal()[:, None]}, {"betas": (1.0, 0.5, 0.2)}],
    ids=["dense", "diagonal", "tempered"],
)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_target_is_invariant(sampler, options):
    assert_exact(last_draws(sampler, **options))


def test_a_normal_core_leaves_it_invariant():
    assert_exact(last_draws("independence", cored=True, chains=8192))


def test_jumps_among_modes_leave_it_invariant():
    assert_exact(last_draws("metropolis", shares=(0.2, 0.5, 0.3)))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_check_rejects_a_missing_jacobian(sampler, monkeypatch):
    constrain = Bounds.constrain
    monkeypatch.setattr(Bounds, "constrain", lambda self, free: (constrain(self, free)[0], 0.0))
    points = last_draws(sampler, chains=512)
    with pytest.raises(AssertionError):
        assert_exact(points)


def test_the_check_rejects_a_missing_hastings_factor():
    def with_factor_cancelled(p):
        """Adding the proposal's log-density gives the very acceptance rule that omits it."""
        free = np.array([np.log(p[0]), np.log(p[1] / (1 - p[1])), np.log(-p[2]), p[3]])
        distance, dof = np.sum((np.linalg.inv(ROOT) @ (free - CENTRE)) ** 2), independence._DOF
        return log_density(p) - (dof + 4) / 2 * np.log1p(distance / dof)

    points = last_draws("independence", with_factor_cancelled)
    with pytest.raises(AssertionError):
        assert_exact(points)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("method", ["auto", *SAMPLERS])
def test_the_error_of_the_mean_covers(method):
    runs = [ulam.sample(log_density, bounds=BOUNDS, method=method, rng=s) for s in range(200)]
    truths = [LAWS[0].mean(), LAWS[1].mean(), -LAWS[2].mean(), 2 * LAWS[1].mean()]
    scores = np.array([(r.values - truths) / [e.mc_error for e in r.estimates] for r in runs])
    for column in scores.T:
        assert_rate(np.abs(column) < 1, 0.6827)
    assert_rate(np.abs(scores[:, :3]).ravel() < 1, 0.6827)  # These three are independent.
    assert_rate([bool(run.problems) for run in runs], 0, 0.01)
