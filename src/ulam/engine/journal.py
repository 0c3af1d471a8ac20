"""The record of a run's progress, from which a second run of the same call goes on.

A run is a fixed sequence of steps, each of which folds blocks into a state. The second run makes
the same decisions as the first, and each step starts from the state that it had reached. So a
tool needs no code for resuming, and the record holds a state for each step, not for each block.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from ulam.errors import InputError

State = TypeVar("State")

# Seconds between saves: a tenth of the time so far, within these limits, unless saving is slow.
SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 60.0
WORK_PER_SAVE = 100


@dataclass(eq=False)
class Step(Generic[State]):
    name: str
    progress: tuple[int, State]
    """The units done and their state. They change as one, since Ctrl-C can come at any time."""
    partial: Callable[[State], Any] | None = None
    """Gives the result that a state amounts to, or None if it is too little for one."""
    journal: Journal | None = None

    @property
    def done(self) -> int:
        return self.progress[0]

    @property
    def state(self) -> State:
        return self.progress[1]

    def advance(self, state: State, units: int = 1) -> None:
        """The new state must leave the old one as it was."""
        self.progress = self.done + units, state
        if self.journal is not None:
            self.journal.note_progress()


Record = tuple[str, int, Any]


class Journal:
    def __init__(self, records: Sequence[Record], write: Callable[[Any, list[Record]], None]):
        self._steps = [Step(name, (done, state)) for name, done, state in records]
        self._write, self._begun, self.is_saved = write, 0, True
        self._started, self._last_cost = time.monotonic(), 0.0
        self._due = self._started + SHORTEST_WAIT

    def begin(self, step: Step[State]) -> None:
        """Take it as the next step, and move it on to where the last run left it."""
        if self._begun < len(self._steps):
            if (earlier := self._steps[self._begun]).name != step.name:
                raise RunError(
                    "This run has taken another course than the one in its checkpoint, which is "
                    "left as it is. Resume it on the same kind of machine and with the same "
                    "libraries, or name another file."
                )
            step.progress = earlier.progress
        step.journal = self
        self._steps[self._begun : self._begun + 1] = [step]
        self._begun += 1

    def note_progress(self) -> None:
        self.is_saved = False
        if (start := time.monotonic()) >= self._due:
            self.save()
            cost = (now := time.monotonic()) - start
            wait = min(max((now - self._started) / 10, SHORTEST_WAIT), _LONGEST_WAIT)
            # One slow save may only have been importing or compiling.
            self._due = now + max(wait, WORK_PER_SAVE * min(cost, self._last_cost))
            self._last_cost = cost

    def save(self, result: Any = None) -> None:
        """With the run's result, or else the best that it has so far."""
        records = [(step.name, *step.progress) for step in self._steps]
        self._write(self._partial() if result is None else result, records)
        self.is_saved = True

    def _partial(self) -> Any:
        for step in reversed(self._steps):
            # Progress is worth saving even if no result can be made of it.
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                if step.partial and step.done and (found := step.partial(step.state)) is not None:
                    return found
        return None


class RunError(InputError):
    """A fault of the checkpoint or the workers, for which the user's function is not to blame."""
