"""Monte Carlo answers with error bars that can be trusted."""
