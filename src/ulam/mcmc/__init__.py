"""Markov chain Monte Carlo that tunes itself, and says when it has failed."""
