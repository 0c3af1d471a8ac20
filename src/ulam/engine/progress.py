"""A progress bar on standard error, which appears only once a run has proved slow."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_PATIENCE_SECONDS, _SECONDS_A_FRAME = 1.0, 0.2


@contextlib.contextmanager
def progress_bar(
    label: str, total: int, wanted: bool | None, done: int = 0
) -> Iterator[Callable[..., None]]:
    """Give a function to call as `total` steps are taken. `wanted=None` decides by itself."""
    if wanted is False or (wanted is None and not _is_watched()):
        yield lambda steps=1: None
        return
    show_at = time.monotonic() + (0 if wanted else _PATIENCE_SECONDS)
    show = None

    def advance(steps: int = 1) -> None:
        nonlocal done, show
        done += steps
        if show is None and time.monotonic() >= show_at:
            show = stack.enter_context(_open_bar(label, total))
        if show is not None:
            show(done)

    with contextlib.ExitStack() as stack:
        yield advance


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextlib.contextmanager
def _open_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    # In a log file the finished bar is the only trace of it, so there it stays.
    bar = Progress(console=Console(stderr=True), transient=_is_watched(), redirect_stdout=False)
    task = bar.add_task(label, total=total)
    if not bar.console.is_jupyter:
        with bar:
            yield lambda done: bar.update(task, completed=done)
        return
    # In a notebook, Rich's own live display would need ipywidgets.
    from IPython.display import display

    output, due = display({"text/plain": ""}, raw=True, display_id=True), 0.0

    def show(done: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + _SECONDS_A_FRAME
            bar.update(task, completed=done)
            output.update(bar.make_tasks_table(bar.tasks))

    try:
        yield show
    finally:
        output.update({"text/plain": ""}, raw=True)
