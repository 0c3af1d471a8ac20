"""The weather in Markovia: by the master equation, by eigenvectors, and by simulation."""

from functools import partial

import ulam

# As physicists write it, a column holds the moves from its state.
chain = ulam.MarkovChain([[0.6, 0.5], [0.4, 0.5]], states=["sunny", "rainy"])
ways = {"master equation": partial(chain.evolve, "sunny"), "eigenvectors": chain.modes("sunny").at}

print("The chance of sun from a sunny start, beside 5/9 + (4/9)/10ⁿ")
for way, law_on in ways.items():
    for day in (1, 2, 3, 4):
        print(f"  day {day}, {way:15}  {law_on(day)[0]:.6f}  exact {5 / 9 + 4 / 9 / 10**day:.6f}")

sunny, rainy = chain.stationary()
settled = chain.ensemble(100_000, 1000, start="sunny", rng=1)[10:, 0]
hover = f"{settled.mean():.4f} ± {settled.std():.4f}"
print(f"stationary law        {sunny:.6f}, {rainy:.6f}     exact {5 / 9:.6f}, {4 / 9:.6f}")
print(f"second eigenvalue     {chain.eigenvalues()[1]:.6f}               exact 0.100000")
print(f"100,000 cities hover  about {hover}  exact 0.5556 ± 0.0016")
