"""Which edits to a user's script a checkpoint notices, where no probing call would show them."""

import sys
import types

import pytest

import ulam
from ulam import InputError

PRELUDE = "import collections, functools, math, operator, typing, numpy as np\n"
FUNCTION = "\ndef f(x):\n    return math.sin(x[0]) if x[0] < 0.99999 else "

# A definition with a number @, and the expression that reads it.
CHANGES = {
    "frozen law": ("import scipy.stats; law = scipy.stats.norm(@)", "law.mean()"),
    "spline": ("import scipy.interpolate as i; s = i.CubicSpline([0, 1, 2], [0, 1, @])", "s(2)"),
    "FITPACK spline": (
        "import scipy.interpolate as i; s = i.UnivariateSpline(range(99), [@] * 99)",
        "s(2)",
    ),
    "function attribute": ("def g(): pass\ng.k = @", "g.k"),
    "special method": ("class A:\n def __getitem__(_, k): return @\na = A()", "a[0]"),
    "constructor": ("class A:\n def __init__(self): self.k = @", "A().k"),
    "slot": ("class A: __slots__ = ['k']\na = A(); a.k = @", "a.k"),
    "tuple's method": ("class A(typing.NamedTuple):\n def k(_): return @\na = A()", "a.k()"),
    "bound builtin": ("get = {'a': @}.get", "get('a')"),
    "getter": ("get = operator.itemgetter(@)", "get(range(3))"),
    "default factory": ("d = collections.defaultdict(lambda: @)", "d[0]"),
    "cached function": ("g = functools.cache(lambda: @)", "g()"),
    "submodule": ("import mine; mine.inner.K = @", "mine.inner.K"),
    "import inside": ("import mine; mine.K = @\ndef g():\n import mine\n return mine.K", "g()"),
}
PLAIN = "def f(x):\n    return math.sin(x.mean())"
HARMLESS = {
    "comments": (PLAIN, "# One.\n\n" + PLAIN.replace(":", ":\n    # Two.")),
    "docstring": (PLAIN, PLAIN.replace(":", ":\n    'Its height.'")),
    "local name": (PLAIN, PLAIN.replace("x", "point")),
    "variable named as an attribute": ("mean = 1\n" + PLAIN, "mean = 2\n" + PLAIN),
    "nothing, with a generator": 2 * ("g = np.random.default_rng()" + FUNCTION + "g.random()",),
    **{
        f"nothing, with a {name}": 2 * (definition.replace("@", "1") + FUNCTION + use,)
        for name, (definition, use) in CHANGES.items()
    },
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in ("mine", "mine.inner"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        sys.modules[name].__file__ = str(tmp_path / f"{name}.py")
    sys.modules["mine"].inner = sys.modules["mine.inner"]

    def run(script):
        exec(PRELUDE + script, scope := {"__name__": "__main__"})
        return ulam.integrate(scope["f"], [(0, 1)], n=99, compile=False, checkpoint=tmp_path / "c")

    return run


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_to_what_the_function_reads_is_refused(name, run):
    script = FUNCTION.join(CHANGES[name])
    run(script.replace("@", "1"))
    with pytest.raises(InputError, match="differs in the variable"):
        run(script.replace("@", "2"))


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_resumes(name, run):
    before, after = map(run, HARMLESS[name])
    assert (after.seed, after.value) == (before.seed, before.value)
