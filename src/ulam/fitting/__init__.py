"""Least-squares fits, and their uncertainties by covariance and by resampling."""
