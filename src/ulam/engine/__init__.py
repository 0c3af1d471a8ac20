"""Random streams, vector math, accumulators, the block scheduler and the compiler."""
