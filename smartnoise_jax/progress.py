"""How long work says how far it has come."""

import contextlib
import time
from collections.abc import Callable, Iterator

lazy from rich import progress
lazy from rich.console import Console

# Called with what is being done, and the share of the work that is done.
Progress = Callable[[str, float], None]

_LOG_SECONDS = 30
_WARMED_UP = 0.02  # of the work; the time before goes to reading, baselines and compilation
_ENOUGH = 0.05  # of the work, to tell the pace from


def _time_left() -> Callable[[float], str]:
    """A function from the share that is done to an estimate, which is empty at first."""
    start: tuple[float, float] | None = None

    def estimate(share: float) -> str:
        nonlocal start
        if start is None or share < start[0]:
            start = (share, time.monotonic()) if share >= _WARMED_UP else None
        if start is None or not start[0] + _ENOUGH <= share < 1:
            return ""
        seconds = (1 - share) * (time.monotonic() - start[1]) / (share - start[0])
        amount = f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:,.0f} min"
        return f"about {amount} left"

    return estimate


@contextlib.contextmanager
def progress_bar(is_shown: bool = True) -> Iterator[Progress]:
    """A bar with the time left on a terminal; a line now and then in a log."""
    console = Console(stderr=True, quiet=not is_shown, markup=False, highlight=False)
    bar = progress.Progress(
        progress.TextColumn("{task.description:<18}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[left]}"),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
    )
    task, time_left, logged = bar.add_task("starting", total=1, left=""), _time_left(), ("", 0.0)

    def update(text: str, share: float) -> None:
        nonlocal logged
        left = time_left(share)
        bar.update(task, description=text, completed=share, left=left)
        if bar.disable and (text != logged[0] or time.monotonic() - logged[1] > _LOG_SECONDS):
            console.print(f"{share:4.0%} {text}" + (f", {left}" if left else ""))
            logged = text, time.monotonic()

    with bar:
        yield update
