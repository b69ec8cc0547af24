"""Whole experiments from Python: what `smartnoise run` and `smartnoise predict` call."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import msgspec
import pandas as pd

from smartnoise_jax.core import hosts
from smartnoise_jax.core.devices import use_all_cores
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.agreement import agree_on_set_up
from smartnoise_jax.experiment.arms import Arm, Network, known_arms
from smartnoise_jax.experiment.config import Config, load_config, updated
from smartnoise_jax.experiment.experiment import Source, run_experiment
from smartnoise_jax.experiment.jobs import jobs_of
from smartnoise_jax.experiment.predict import default_arm, forecast_table
from smartnoise_jax.experiment.store.saved_run import Run, load_run
from smartnoise_jax.progress import Progress
from smartnoise_jax.training.hardware import warn_of_idle_gpu


@jax.enable_x64(False)
def run(
    config: str | Path | Config = "demo",
    data: Source = None,
    out: str | Path | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    arms: Mapping[str, Arm] | None = None,
    progress: Progress | None = None,
    checkpoint_seconds: float = 30,
    report: bool = True,
) -> Run:
    """Trains every arm, judges them and writes the run folder. The same call resumes it.

    Args:
        config: A preset's name, a TOML file or a `Config`.
        data: A file, a folder or a DataFrame; the demo's bars if None.
        out: The run folder; by default one under `runs/`, named by the config, the data,
            your own arms and this release.
        settings: Dotted keys to change, such as `{"seeds": 25, "noise.sd": 0.5}`.
        arms: Arms of your own, such as `{"lstm_mine": Network(noise=my_noise)}`.
        progress: Called with what is being done and the share of the run that is done.
        checkpoint_seconds: The least time between two checkpoints.
        report: Whether to write report.html and the figures.

    Returns:
        The finished `Run`. If a grid makes several runs, it is the first, whose folder holds the
        others.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> settings = {"arms": ["no_skill", "majority"]}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", random_walk(900, 1), out, settings=settings, report=False)
    ...     print(run.results["verdict"]["headline"])
    Nothing beats no_skill.
    """
    with contextlib.suppress(RuntimeError):  # JAX has started, and keeps the devices it has
        use_all_cores()
    with hosts.together(), contextlib.ExitStack() as held:
        config = config if isinstance(config, Config) else load_config(config)
        config = updated(config, settings or {})
        agree_on_set_up(config, arms or {})
        warn_of_idle_gpu()
        folders = run_experiment(
            config,
            data,
            Path(out) if out else None,
            arms or {},
            progress or (lambda *_: None),
            checkpoint_seconds,
            held,
        )
        for folder in folders if report and hosts.is_primary() else ():
            from smartnoise_jax.report.page import write_report

            write_report(load_run(folder))
        return _load_for_all_hosts(folders[0])


def _load_for_all_hosts(folder: Path) -> Run:
    """The other hosts may not see the folder, so they get its run as plain data."""
    run = load_run(folder) if hosts.is_primary() else None
    plain = hosts.from_primary(lambda: msgspec.to_builtins(run, enc_hook=str))
    return run or msgspec.convert(plain, Run, dec_hook=lambda _, path: Path(path))


@jax.enable_x64(False)
def predict(
    run: Run | str | Path,
    data: str | Path | pd.DataFrame,
    *,
    arm: str | None = None,
    origins: int | None = None,
    settings: Mapping[str, Any] | None = None,
    arms: Mapping[str, Arm] | None = None,
) -> pd.DataFrame:
    """Forecasts new data with the saved weights of a run's network.

    Args:
        run: A finished run, or its folder.
        data: New data with the columns that the run was trained on.
        arm: A network arm without a leak; by default the one with the lowest validation loss.
        origins: From how many of each symbol's latest rows to forecast; 0 for all that have enough
            history. By default that is one for the task "forecast", and all for any other.
        settings: `data.` keys that say how to read this data.
        arms: The arms of your own that the run had.

    Returns:
        A DataFrame of `timestamp, symbol, forecast, spread`. The forecast is the mean over seeds,
        and the spread their standard deviation. After `symbol`, the task "class" adds `class`, and
        "forecast" adds `step, column, label_timestamp`. `attrs["remarks"]` says what was left out.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> bars, settings = random_walk(900, 1), {"arms": ["linear"], "seeds": 1, "train.epochs": 1}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", bars, out, settings=settings, report=False)
    ...     latest = sn.predict(run, bars, origins=2)
    >>> len(latest), list(latest.columns)
    (2, ['timestamp', 'symbol', 'forecast', 'spread'])
    """
    run = run if isinstance(run, Run) else load_run(run)
    if any(not key.startswith("data.") for key in settings or {}):
        raise InputError("only data.* keys can be set when predicting.")
    if origins is not None and not (isinstance(origins, int) and origins >= 0):
        raise InputError(f"origins must be a whole number from 0 up, not {origins!r}.")
    name = arm or default_arm(run)
    network = {**known_arms(run.config.models), **(arms or {})}.get(name)
    if run.arm(name)["leaky"]:
        raise InputError(f"{name} is leaky: it needs the future, so it cannot forecast.")
    if not isinstance(network, Network):
        raise InputError(f"{name} is no network known here; predict uses a network's weights.")
    options = updated(run.config, settings or {}).data
    return forecast_table(run, data, options, jobs_of(name, network, run.config), origins)
