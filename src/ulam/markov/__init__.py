"""Finite Markov chains: exact answers, simulation, and estimation from observed sequences."""
