"""How a row of the table is described and measured."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

TURNS = 5
SECONDS_A_TURN = 0.15


def seconds(run: Callable[[], object], *, quick: bool = False) -> float:
    return in_turns(run, turns=1 if quick else TURNS)[0]


def in_turns(*runs: Callable[[], object], turns: int = TURNS) -> list[float]:
    """Each one's median time, after a call to warm up. Taking turns shares out the noise."""
    times: list[list[float]] = [[] for _ in runs]
    for run in runs:
        run()
    for _ in range(turns):
        for run, taken in zip(runs, times, strict=True):
            deadline = time.perf_counter() + SECONDS_A_TURN
            while (start := time.perf_counter()) < deadline:
                run()
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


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
        peer, ours, alone = in_turns(
            self.peer, lambda: self.ours(workers=None), lambda: self.ours(workers=1)
        )
        peer /= self.peer_share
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
