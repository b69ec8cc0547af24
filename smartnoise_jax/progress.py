"""How long work says how far it has come."""

import contextlib
import time
from collections.abc import Callable, Iterator

lazy from rich import progress
lazy from rich.console import Console

# Called with what is being done, and the share of the work that is done.
Progress = Callable[[str, float], None]

_LOG_SECONDS = 30


@contextlib.contextmanager
def progress_bar(is_shown: bool = True) -> Iterator[Progress]:
    """A bar with the time left on a terminal; a line now and then in a log."""
    console = Console(stderr=True, quiet=not is_shown, markup=False, highlight=False)
    bar = progress.Progress(
        progress.TextColumn("{task.description:<18}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=2,
        speed_estimate_period=3600,
    )
    task, logged = bar.add_task("starting", total=1), ("", 0.0)

    def update(text: str, share: float) -> None:
        nonlocal logged
        bar.update(task, description=text, completed=share)
        if bar.disable and (text != logged[0] or time.monotonic() - logged[1] > _LOG_SECONDS):
            left = bar.tasks[0].time_remaining if share > 0.02 else None
            console.print(f"{share:4.0%} {text}" + (f", about {left:.0f} s left" if left else ""))
            logged = text, time.monotonic()

    with contextlib.nullcontext() if bar.disable else bar:  # rich 14.2 would print an empty line
        yield update
