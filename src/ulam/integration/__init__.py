"""Integrals and volumes, by plain, quasi-random and adaptive Monte Carlo."""
