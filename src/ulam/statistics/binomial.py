"""The interval for a chance, from a count of successes."""

from dataclasses import dataclass

from ulam.engine.codec import stored


@stored("clopper-pearson-interval")
@dataclass(frozen=True)
class Binomial:
    """Clopper and Pearson's exact interval, times `scale`. It stays right with no hits at all."""

    hits: int
    trials: int
    scale: float

    def __call__(self, level: float) -> tuple[float, float]:
        from scipy.special import betaincinv

        tail, hits, misses = (1 - level) / 2, self.hits, self.trials - self.hits
        low = betaincinv(hits, misses + 1, tail) if hits else 0.0
        high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1.0
        return low * self.scale if low else 0.0, high * self.scale
