"""Estimates and results, and how they are shown."""
