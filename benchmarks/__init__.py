"""Timings and coverage studies. See docs/performance.md."""
