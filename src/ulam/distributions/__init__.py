"""Random variables: their laws, and their variates from the counter-based streams."""
