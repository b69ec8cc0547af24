"""Times of day, and the way to UTC through time zones and clock changes."""

import functools
import zoneinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

NO_TIME, NO_OFFSET = np.datetime64("NaT", "us"), np.timedelta64("NaT", "us")
UTC = np.timedelta64(0, "us")
_FORMATS = "%H:%M:%S %H:%M %H %H:%M:%S.%f %I:%M:%S%p %I:%M%p %I%p %I:%M:%S.%f%p %H:%M:%S%p %H:%M%p"
_FORMATS += " %H.%M.%S %H.%M %H%M %H%M%S %H%M%S%f"
# Only the abbreviations that mean one thing: CST, IST and BST do not.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cet": 1, "cest": 2, "jst": 9}
_CLOCK = rf"^([\d:.]+(?:[ap]m)?)({'|'.join(_ZONE_HOURS)})?(?:([-+])(\d\d?):?(\d\d)?)?$"


class Readings(NamedTuple):
    """`clock` is datetime64[us], NaT where unreadable. `offset` is NaT where none is written."""

    clock: np.ndarray
    offset: np.ndarray | np.timedelta64 = NO_OFFSET
    spelling: str = ""


@functools.lru_cache(maxsize=1)  # the files of a folder often have the same
def parse_clocks(texts: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The time since midnight and the offset from UTC, of texts such as `7:05 PM` or `190500`."""
    text = pd.Series(texts).str.normalize("NFKC").str.lower().str.replace(",", ".")
    text = text.str.replace("\u2013", "-")
    parts = text.str.replace(r'[\s"]|([apm])\.', r"\1", regex=True).str.extract(_CLOCK)
    clock, zone, sign, hours, minutes = (parts[n] for n in parts)
    width = max(clock[is_packed := clock.str.fullmatch(r"\d+")].str.len(), default=0)
    clock = clock.mask(is_packed, clock.str.zfill(int(width + (width < 6) * (width % 2))))
    if width <= 6:  # pandas would read 733590 as 7:33:59.0
        clock = clock.mask(is_packed & ~clock.str.fullmatch(r"([01]\d|2[0-4])([0-5]\d)*"))
    since = pd.Series(NO_OFFSET, clock.index)
    for form in _FORMATS.split():
        if len(left := clock[since.isna()].str.replace("^24", "00", regex=True)):
            read = pd.to_datetime(left, format=form, errors="coerce")
            since = since.fillna(read - pd.Timestamp("1900"))
    since += pd.to_timedelta(1 * clock.str.startswith("24"), "D")
    ahead = (sign + "1").astype(float) * (
        hours.astype(float) + minutes.astype(float).fillna(0) / 60
    )
    offset = pd.to_timedelta(ahead.fillna(zone.map(_ZONE_HOURS)), "h")
    return since.to_numpy("m8[us]"), offset.to_numpy("m8[us]")


def to_utc(
    readings: Readings, symbol_codes: np.ndarray, timezone: str, keeps_dates: bool = True
) -> np.ndarray:
    """UTC times, except that daily bars keep their date. NaT where a time does not exist."""
    clock, offset, _ = readings
    zone = _zone(timezone) if timezone else None
    unstated = np.isnat(offset)
    if (zone is None and unstated.all()) or (keeps_dates and are_dates(clock)):
        return clock
    if zone is None:
        return np.where(unstated, clock, clock - offset)
    instants = clock - offset
    if unstated.any():
        return np.where(unstated, _localise(clock, symbol_codes, zone), instants)
    local = pd.DatetimeIndex(instants, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()
    return local if keeps_dates and are_dates(local) else instants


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
        repeated = rows[turns[0] + 1 :] if len(turns) == 1 else rows
        instants[repeated] = later[repeated] if len(turns) == 1 else NO_TIME
    return instants
