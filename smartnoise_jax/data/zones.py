"""From clock readings to UTC, through time zones and clock changes."""

import zoneinfo

import numpy as np
import pandas as pd

from smartnoise_jax.data.dates import Readings
from smartnoise_jax.data.sheet import quoted
from smartnoise_jax.errors import InputError


def to_utc(readings: Readings, symbol_codes: np.ndarray, timezone: str) -> np.ndarray:
    """UTC times, except that daily bars keep their date. NaT where a time does not exist."""
    clock, offset, _ = readings
    zone = _zone(timezone) if timezone else None
    unstated = np.isnat(offset)
    if (zone is None and unstated.all()) or are_dates(clock):
        return clock
    if zone is None:
        return np.where(unstated, clock, clock - offset)
    instants = clock - offset
    if unstated.any():
        return np.where(unstated, _localise(clock, symbol_codes, zone), instants)
    local = pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()
    return local if are_dates(local) else instants


def are_dates(times: np.ndarray) -> bool:
    """Whether every time is a midnight."""
    return not any(
        ((some.view(np.int64) % (86_400 * 10**6) != 0) & ~np.isnat(some)).any()
        for some in (times[:100], times)
    )


def _zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(
            f"data.timezone {quoted(name)} is not a zone's name, such as America/New_York."
        ) from None


def _localise(clock: np.ndarray, symbol_codes: np.ndarray, zone: zoneinfo.ZoneInfo) -> np.ndarray:
    """When clocks go back an hour comes twice, and the order of the rows tells which is which."""
    summer, winter = (
        pd.DatetimeIndex(clock)
        .tz_localize(zone, ambiguous=np.full(len(clock), is_summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy()
        for is_summer in (True, False)
    )
    instants, later = np.minimum(summer, winter), np.maximum(summer, winter)
    twice = np.flatnonzero(later > instants)
    known = clock[~np.isnat(clock)]
    if known[0] > known[-1]:
        twice = twice[::-1]
    nights = [symbol_codes[twice], clock[twice].astype("M8[D]")]
    for _, night in pd.Series(twice).groupby(nights):
        rows = night.to_numpy()
        (turns,) = np.nonzero(np.diff(clock[rows]) <= np.timedelta64(0, "us"))
        if len(turns) == 1:
            instants[rows[turns[0] + 1 :]] = later[rows[turns[0] + 1 :]]
        else:
            instants[rows] = np.datetime64("NaT", "us")
    return instants
