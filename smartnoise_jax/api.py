"""Whole experiments from Python: what the commands `run`, `predict`, `update` and `report` call."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import msgspec
import pandas as pd

from smartnoise_jax.core import hosts
from smartnoise_jax.core.devices import try_all_cores
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.agreement import agree_on_set_up
from smartnoise_jax.experiment.arms import Arm, known_arms
from smartnoise_jax.experiment.config import Config, load_config, updated
from smartnoise_jax.experiment.experiment import Source, run_experiment
from smartnoise_jax.experiment.jobs import jobs_by_arm, jobs_of
from smartnoise_jax.experiment.predict import default_arm, forecast_table
from smartnoise_jax.experiment.store.record import read_record
from smartnoise_jax.experiment.store.saved_run import Run, load_run
from smartnoise_jax.experiment.store.updates import Update
from smartnoise_jax.experiment.trading import repriced
from smartnoise_jax.experiment.update import update_run
from smartnoise_jax.progress import Progress
from smartnoise_jax.training.hardware import warn_of_idle_gpu
lazy from smartnoise_jax.report.page import write_report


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
    try_all_cores()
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
    latest: bool = False,
    settings: Mapping[str, Any] | None = None,
    arms: Mapping[str, Arm] | None = None,
) -> pd.DataFrame:
    """Forecasts new data with one of a run's arms.

    Each row gets the latest fit, of the run or an `update`, that could have been made by its date.

    Args:
        run: A finished run, or its folder.
        data: New data with the columns that the run was trained on.
        arm: Any arm without a leak; by default the network that did best on validation.
        origins: From how many of each symbol's latest rows to forecast; 0 for all that have enough
            history. By default that is one for the task "forecast", and all for any other.
        latest: Whether to forecast only from the data's last date.
        settings: `data.` keys that say how to read this data.
        arms: The arms of your own that the run had.

    Returns:
        A DataFrame of `timestamp, symbol, forecast, spread`. The forecast is the mean over seeds,
        and the spread their standard deviation. After `symbol`, the task "class" adds `class`, and
        "forecast" adds `step, column, label_timestamp`. `attrs["remarks"]` says what was left out,
        when the training ended, and how many rows are in-sample.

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
    options = _read_options(run, settings or {}, "predicting")
    if latest and origins is not None:
        raise InputError("give latest or origins, not both.")
    if origins is not None and not (isinstance(origins, int) and origins >= 0):
        raise InputError(f"origins must be a whole number from 0 up, not {origins!r}.")
    name = arm or default_arm(run)
    known = {**known_arms(run.config.models), **(arms or {})}
    if run.arm(name)["leaky"]:
        raise InputError(f"{name} is leaky: it needs the future, so it cannot forecast.")
    if name not in known:
        raise InputError(f"{name} is no network known here; pass the run's own arms as arms.")
    jobs = jobs_of(name, known[name], run.config)
    return forecast_table(run, data, options, jobs, origins, latest)


@jax.enable_x64(False)
def update(
    run: Run | str | Path,
    data: str | Path | pd.DataFrame,
    *,
    settings: Mapping[str, Any] | None = None,
    arms: Mapping[str, Arm] | None = None,
    progress: Progress | None = None,
    checkpoint_seconds: float = 30,
) -> Update:
    """Refits each arm's chosen setting on all of `data`, and scores the forecasts since the run.

    The fit goes into the run's subfolder `updates`, where `predict` finds it. The judged run stays
    as it is. The same call resumes an update that was stopped.

    Args:
        run: A finished run, or its folder.
        data: The whole history, with the new rows.
        settings: `data.` keys that say how to read this data.
        arms: The arms of your own that the run had. Without them, those are not refitted.
        progress: Called with what is being done and the share that is done.
        checkpoint_seconds: The least time between two checkpoints.

    Returns:
        An `Update`. Its `forecasts()` are those since the run whose labels are now known, each by
        the fit that there was at its date, and its `verdict` compares the arms on them.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> bars, settings = random_walk(930, 1), {"arms": ["no_skill", "majority"]}
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", bars[:900], out, settings=settings, report=False)
    ...     len(sn.update(run, bars).forecasts())
    30
    """
    try_all_cores()
    run = run if isinstance(run, Run) else load_run(run)
    options = _read_options(run, settings or {}, "updating")
    known = {**known_arms(run.config.models), **(arms or {})}
    honest = [name for name, arm in run.results["arms"].items() if not arm["leaky"]]
    jobs = jobs_by_arm(
        {name: known[name] for name in honest if name in known}, run.config, arms or ()
    )
    # An arm of the user's may have taken the name of a built-in one.
    own = read_record(run.folder).own_arms
    if not (jobs := {name: its for name, its in jobs.items() if its[0].is_own or name not in own}):
        raise InputError("the run has no arm to refit but leaky ones, or your own: pass its arms.")
    return update_run(run, data, options, jobs, progress or (lambda *_: None), checkpoint_seconds)


def reprice(run: Run | str | Path, settings: Mapping[str, Any], *, report: bool = True) -> Run:
    """Trades a run's stored forecasts on other terms. It trains nothing, and needs no data.

    Args:
        run: A finished run, or its folder. What is stored there stays as it is.
        settings: `backtest.` keys, such as `{"backtest.cost": 0.001}`.
        report: Whether to write the report on these terms, into the run's subfolder `repriced`.

    Returns:
        The `Run`, with these keys in its `config` and the new figures in `results["backtest"]`.

    >>> import tempfile
    >>> import smartnoise_jax as sn
    >>> from smartnoise_jax.data.synthetic import random_walk
    >>> with tempfile.TemporaryDirectory() as out:
    ...     run = sn.run("demo", random_walk(900, 1), out, settings={"arms": ["glm"]}, report=False)
    ...     dearer = sn.reprice(run, {"backtest.cost": 0.001}, report=False)
    >>> dearer.results["backtest"]["glm"]["all"]["cost"]
    0.001
    """
    run = repriced(run if isinstance(run, Run) else load_run(run), settings)
    if report:
        write_report(run)
    return run


def _read_options(run: Run, settings: Mapping[str, Any], doing: str) -> ReadOptions:
    if any(not key.startswith("data.") for key in settings):
        raise InputError(f"only data.* keys can be set when {doing}.")
    return updated(run.config, settings).data
