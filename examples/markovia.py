"""The weather in Markovia: by the master equation, by eigenvectors, and by simulation."""

import ulam

# As physicists write it, a column holds the moves from its state.
chain = ulam.MarkovChain([[0.6, 0.5], [0.4, 0.5]], states=["sunny", "rainy"])
modes = chain.modes("sunny")
cities = chain.ensemble(100_000, 1000, start="sunny", rng=1)[:, 0]

print("The chance of sun, from a sunny start")
print("day  master equation  eigenvectors  100,000 cities  5/9 + (4/9)/10^n")
for day in range(6):
    master, expanded = chain.evolve("sunny", day)[0], modes.at(day)[0]
    exact = 5 / 9 + 4 / 9 / 10**day
    print(f"{day:3}  {master:15.6f}  {expanded:12.6f}  {cities[day]:14.4f}  {exact:16.6f}")

settled = cities[10:]
print(f"\nstationary law     {chain.stationary()[0]:.6f}          exact 5/9 = 0.555556")
print(f"second eigenvalue  {chain.eigenvalues()[1]:.6f}          exact 0.1")
print(f"the cities hover   {settled.mean():.4f} ± {settled.std():.4f}   exact 0.5556 ± 0.0016")
