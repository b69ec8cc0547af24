"""What each column of a table of forecasts holds."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smartnoise_jax.data.reading.columns import SURE_DATES, Columns, count_distinct, is_time_name
from smartnoise_jax.data.reading.sheet import Sheet, sample
from smartnoise_jax.data.reading.time_of_day import (
    MINUTE_NAMES,
    find_clock,
    seems_clock,
    tells_apart,
)
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

# As `plain` spells them. Of two columns, the earlier name wins.
_NAMES = {
    "cutoff": "cutoff origin forecastorigin forecastdate forecasttime issuedate issuetime asof "
    "asofdate referencedate",
    "time": "ds labeltimestamp targetdate targetenddate targettime validtime",
    "model": "model modelname modelid arm method forecaster algorithm estimator variable",
    "seed": "seed run runid rep repeat replicate trial",
    "horizon": "h horizon lead leadtime stepsahead step",
    "class": "class",
    "forecast": "forecast prediction pred predicted yhat ypred probability mean value",
    "counter": "step timestep timeidx timeindex week hour minute",
    "series": "uniqueid series seriesid itemid symbol ticker item store sku station site permno "
    "fold window",
}
_IDENTIFIER = re.compile(r"(?i:(^|[_ .])(id|code))$|[a-z]I[dD]$")
_ROW_NUMBER = re.compile(r"(unnamed\d*|index|level\d|row)?")
# Intervals, quantiles and spreads, as Nixtla's libraries, Prophet and `predict` write them.
_NO_FORECAST = re.compile(r"(?i)-(lo|hi|q|ql)-?[\d.]+$|(^|[_ .-])(lower|upper)$|^spread$")


class Names(NamedTuple):
    """The columns that the user named. The others are found."""

    target: str = "y"
    time: str = ""
    cutoff: str = ""
    series: Sequence[str] = ()
    models: Sequence[str] = ()


@dataclasses.dataclass
class Roles:
    """Places in the sheet."""

    target: int
    times: list[int]  # the date, and whatever may complete it, such as a clock
    series: list[int]
    forecasts: list[int]  # one a model; or the only one, if a column names the model
    others: dict[str, int]  # "cutoff", "model", "seed", "horizon" and "class", where they exist
    skipped: list[int]


def find_roles(sheet: Sheet, names: Names) -> Roles:
    if not sheet.names:
        raise InputError(f"{sheet.origin.label} needs a header row that names its columns.")
    columns = Columns(sheet)
    keys, free = [own.key for own in columns], list(range(len(columns)))

    def named(name: str, flag: str) -> int:
        if (column := columns.find(name)) is None:
            raise InputError(f"there is no column {quoted(name)} for --{flag}; {columns.found}.")
        if (place := column.place) not in free:
            raise InputError(f"the column {quoted(name)} cannot also serve as --{flag}.")
        free.remove(place)
        return place

    def take(places: list[int]) -> list[int]:
        free[:] = [place for place in free if place not in places]
        return places

    def known(role: str) -> list[int]:
        return [n for name in _NAMES[role].split() for n in free if keys[n] == name]

    def is_whole(place: int) -> bool:
        numbers = columns[place].head(1000) if columns[place].is_numeric else None
        return numbers is not None and bool((numbers[np.isfinite(numbers)] % 1 == 0).all())

    def is_written_time(place: int) -> bool:
        return columns[place].spelling in (*SURE_DATES, "clock")

    def is_label(place: int) -> bool:
        """Text, or whole numbers under a name for it. Some decimals among text are forecasts."""
        if columns[place].is_numeric:
            is_so_named = _IDENTIFIER.search(sheet.names[place]) or place in known("series")
            return bool(is_so_named) and is_whole(place)
        texts = sample(columns[place].cells).cast("string").to_pylist()
        return place in known("series") or 10 * sum(map(_is_decimal, texts)) < len(texts)

    target = named(names.target, "target")
    times = [named(names.time, "time")] if names.time else []
    others = {"cutoff": named(names.cutoff, "cutoff")} if names.cutoff else {}
    series = [named(name, "series") for name in names.series]
    models = take(
        [n for n in known("model") if not columns[n].is_numeric or keys[n] == "modelid"][:1]
    )
    forecasts = [] if models else [named(name, "models") for name in names.models]
    if models:
        others["model"] = models[0]
    times = times or take(known("time")[:1])
    # Beside the label's time, a run's own tables call the origin `timestamp`.
    origins = known("cutoff") + [n for n in free if times and keys[n] == "timestamp"]
    if "cutoff" not in others and origins:
        others["cutoff"] = take(origins[:1])[0]
    timely = [
        n
        for n in free
        if is_time_name(sheet.names[n]) or (n in known("counter") and "cutoff" not in others)
        if not (re.fullmatch("[A-Z]{1,3}", sheet.names[n]) and columns[n].is_numeric)  # DT, a tree
        if is_whole(n) or not columns[n].is_numeric
        # Other clocks wait until the series and models are known: `fit_time` differs by model.
        if columns[n].spelling != "clock" or columns[n].role == "timestamp" or keys[n] == "hour"
    ]
    if any(is_time_name(sheet.names[n]) for n in timely) or times:
        timely = [n for n in timely if keys[n] != "step"]  # beside a time, it is the horizon
    skipped = take(timely) if times else []
    times = times or take(timely or [n for n in free if is_written_time(n)][:1])
    for role in ("seed", "horizon", "class"):
        if places := [n for n in known(role) if is_whole(n) or (role == "seed" and is_label(n))]:
            others[role] = take(places[:1])[0]
    take([n for n in free if _ROW_NUMBER.fullmatch(keys[n]) and is_whole(n)])
    skipped += take([n for n in free if _NO_FORECAST.search(sheet.names[n]) or is_written_time(n)])
    if times:  # whole numbers under `hr` are no model's forecasts, and `09 - 10` is no series
        clocks = [own.place for own in columns if seems_clock(own)]
        clocks += [n + 1 for n in clocks if keys[n + 1 : n + 2] and keys[n + 1] in MINUTE_NAMES]
        clocks = [n for n in clocks if is_whole(n) or not columns[n].is_numeric]
        skipped += take([n for n in free if n in clocks])
    labels = take([n for n in free if is_label(n)])
    series, skipped = (series, skipped + labels) if series else (labels, skipped)
    # A cutoff or a horizon tells a day's hours apart too, and must not hide them.
    group = [*series, *(n for role, n in others.items() if role not in ("cutoff", "horizon"))]
    times = times + _time_of_day(columns, target, times, group, skipped)
    skipped = [n for n in skipped if n not in times]
    if models:
        forecasts = take(known("forecast")[:1] or free[:])
        if len(forecasts) != 1:
            raise InputError(
                f"{quoted(sheet.names[models[0]])} names the model of each row, so one column must "
                f"hold the forecasts; head it 'forecast'. Now {columns.found}."
            )
    forecasts = forecasts or take(free[:])
    if not forecasts:
        raise InputError(f"no column of numbers is left to be a forecast; {columns.found}.")
    if len({sheet.names[n] for n in forecasts}) < len(forecasts):
        raise InputError(
            f"two models have one name: {listed([sheet.names[n] for n in forecasts])}."
        )
    return Roles(target, times, series, forecasts, others, sorted(skipped + free))


def _time_of_day(
    columns: Columns, target: int, times: list[int], keys: list[int], skipped: list[int]
) -> list[int]:
    """Those of the skipped columns, if any, that tell apart the several targets of one date."""
    days = [columns[n] for n in times if not seems_clock(columns[n])]
    spare = [columns[n] for n in (*times, *skipped) if columns[n] not in days]
    group = [columns[n] for n in keys]
    if not (days and skipped and (clock := find_clock(spare, days, group))):
        return []
    is_one_target = count_distinct(*days, *group, columns[target]) == count_distinct(*days, *group)
    if is_one_target or not tells_apart(clock[0], days, group, []):
        return []
    return [own.place for own in clock if own.place in skipped]


def _is_decimal(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+[.,]\d+", text))
