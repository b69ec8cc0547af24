"""Flags, set-up and the progress bar that several commands share."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

from absl import flags

from smartnoise_jax.errors import InputError

_LOG_SECONDS = 30


def define_set_flag(values: flags.FlagValues, example: str) -> None:
    flags.DEFINE_multi_string(
        "set", [], f"KEY=VALUE, such as {example}; may repeat", flag_values=values
    )


def require(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not values[name].value:
            raise InputError(f"--{name} is needed: {values[name].help}.")


def set_up_jax() -> None:
    """Every core, and compiled programs kept between commands."""
    import jax
    import platformdirs

    from smartnoise_jax.core.devices import use_all_cores

    with contextlib.suppress(RuntimeError):  # called from a program in which JAX has started
        use_all_cores()
    if jax.config.values["jax_compilation_cache_dir"] is None:
        # Whoever can write this cache can run code, so it is the user's alone.
        cache = platformdirs.user_cache_path("smartnoise_jax")
        with contextlib.suppress(OSError):  # a read-only home only costs compilation time
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.chmod(cache, 0o700)
            jax.config.update("jax_compilation_cache_dir", str(cache))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


@contextlib.contextmanager
def progress_bar(is_shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """A bar with the time left on a terminal; a line now and then in a log."""
    from rich import progress
    from rich.console import Console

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

    with bar:
        yield update
