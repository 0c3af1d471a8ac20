"""The search for the best fit, where the user gave no start."""
