"""How a row of the table is described and measured."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

MIN_SECONDS = 1.0


def seconds(run: Callable[[], object]) -> float:
    """The median time of a call, after one to warm up."""
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < MIN_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def show(duration: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(duration) >= size:
            return f"{duration / size:.3g} {unit}"
    return f"{duration / 1e-9:.3g} ns"


@dataclass
class Race:
    """The same work by Ulam and by a peer. A slow peer does `peer_share` of it."""

    name: str
    ours: Callable[..., object]
    """Takes `workers=`."""
    peer: Callable[[], object]
    target: float | None = None
    units: float = 1
    peer_share: float = 1

    def measure(self) -> tuple[str, str, bool]:
        peer = seconds(self.peer) / self.peer_share
        ours, alone = (seconds(lambda w=w: self.ours(workers=w)) for w in (None, 1))
        found = (
            f"{show(ours / self.units)} against {show(peer / self.units)}: "
            f"{peer / ours:.3g}× ({peer / alone:.3g}× on one thread)"
        )
        return found, f"{self.target}×" if self.target else "", peer / ours >= (self.target or 0)


@dataclass
class Limit:
    """A figure that must stay on one side of a bound."""

    name: str
    figure: Callable[[], float]
    bound: float
    write: Callable[[float], str] = show
    at_least: bool = False

    def measure(self) -> tuple[str, str, bool]:
        figure = self.figure()
        target = f"{'≥' if self.at_least else '<'} {self.write(self.bound)}"
        return self.write(figure), target, (figure >= self.bound) == self.at_least


def python(*arguments: str, **options: object) -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def peak_megabytes(script: str) -> float:
    """Of a fresh process. Unlike getrusage, /proc does not count the parent's memory."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(python("-c", script + report).split()[-1]) / 1024


def megabytes(size: float) -> str:
    return f"{size:.0f} MB"
