"""How many distinct dates one forecast of a table spans."""

import numpy as np
import pandas as pd

from smartnoise_jax.core.dependence import label_overlap
from smartnoise_jax.data.reading.clocks import are_dates
from smartnoise_jax.errors import InputError
from smartnoise_jax.outside.table import Forecasts, numbered

_UNRELATED = 0.2  # a correlation


def stated_overlap(rows: pd.DataFrame) -> int | None:
    """Where the columns show it."""
    if "cutoff" in rows and "time" in rows:
        is_daily = are_dates(rows["time"].to_numpy())  # a day may be forecast on its morning
        if (rows["time"] < (rows["cutoff"].dt.floor("D") if is_daily else rows["cutoff"])).any():
            raise InputError("some rows have a time before their cutoff, so they are no forecasts.")
        last = rows.groupby("cutoff")["time"].max()
        return label_overlap(last.index.to_numpy(), last.to_numpy())
    if "horizon" in rows and "time" in rows:
        return int(np.clip(rows["horizon"].max(), 1, 1e9))
    return None


def apparent_overlap(table: Forecasts, role: str) -> int:
    """The first distance at which some model's errors are unrelated.

    Forecasts that span the same dates share their surprises. Those from one origin all do.
    """
    rows = table.rows
    keys = [own for _, own in (*table.series.items(), *rows.filter(["horizon"]).items())]
    series = numbered([pd.Series(0, rows.index), *keys])
    order, dates = np.lexsort((rows[role].to_numpy(), series)), rows[role].nunique()
    series, target, errors = series[order], rows["target"].to_numpy(), []
    for own in table.by_model.values():
        forecast = np.nanmean(own, axis=0)
        if forecast.ndim > 1:  # of classes: the probability of each, less whether it came
            forecast, target = forecast[:, 0], rows["target"].to_numpy() == 0
        errors.append((forecast - target)[order])
    for lag in np.unique(np.geomspace(1, dates, 30).round().astype(int)):
        is_pair = series[lag:] == series[:-lag]
        for own in errors:
            early, late = own[:-lag][is_pair], own[lag:][is_pair]
            if_equal = np.linalg.norm(early) * np.linalg.norm(late)
            if is_pair.any() and early @ late <= _UNRELATED * if_equal:
                return int(lag)
    return int(np.bincount(series).max()) if series.max() + 1 < len(series) else 1
