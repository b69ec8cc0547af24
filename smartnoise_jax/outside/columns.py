"""What each column of a table of forecasts holds."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.axis import Axis, find_axis
from smartnoise_jax.data.reading.columns import SURE_DATES, Columns, count_distinct, is_time_name
from smartnoise_jax.data.reading.sheet import Sheet, sample
from smartnoise_jax.data.reading.time_of_day import MINUTE_NAMES, seems_clock, tells_apart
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
    axes: dict[str, Axis]  # "time" and "cutoff", where they exist
    series: list[int]
    forecasts: list[int]  # one a model; or the only one, if a column names the model
    others: dict[str, int]  # "model", "seed", "horizon" and "class", where they exist
    skipped: list[int]


def find_roles(sheet: Sheet, names: Names, options: ReadOptions) -> Roles:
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

    def named_time(text: str, flag: str) -> list[int]:
        """A date, perhaps with its time of day and minute."""
        parts = [] if not text else [text] if columns.find(text) else text.split(",")
        if parts[3:]:
            raise InputError(f"--{flag} names the date, and at most its time of day and minute.")
        return [named(name.strip(), flag) for name in parts]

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
    times, cutoff = named_time(names.time, "time"), named_time(names.cutoff, "cutoff")
    clocks, others = {"time": times[1:], "cutoff": cutoff[1:]}, dict[str, int]()
    series = [named(name, "series") for name in names.series]
    models = take(
        [n for n in known("model") if not columns[n].is_numeric or keys[n] == "modelid"][:1]
    )
    forecasts = [] if models else [named(name, "models") for name in names.models]
    if models:
        others["model"] = models[0]
    times = times[:1] or take(known("time")[:1])
    # Beside the label's time, a run's own tables call the origin `timestamp`.
    origins = known("cutoff") + [n for n in free if times and keys[n] == "timestamp"]
    if cutoff := cutoff[:1] or take(origins[:1]):
        stem = keys[cutoff[0]].removesuffix("date")  # `issue_time` completes `issue_date`
        beside = [n for n in free if stem and keys[n] in (f"{stem}time", f"{stem}hour")]
        beside = [n for n in beside if columns[n].spelling == "clock" or is_whole(n)]
        clocks["cutoff"] = clocks["cutoff"] or take(beside[:1])
    timely = [
        n
        for n in free
        if is_time_name(sheet.names[n]) or (n in known("counter") and not cutoff)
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
        hours = [own.place for own in columns if seems_clock(own)]
        hours += [n + 1 for n in hours if keys[n + 1 : n + 2] and keys[n + 1] in MINUTE_NAMES]
        skipped += take(
            [n for n in free if n in hours and (is_whole(n) or not columns[n].is_numeric)]
        )
    labels = take([n for n in free if is_label(n)])
    series, skipped = (series, skipped + labels) if series else (labels, skipped)
    axes = {
        role: _axis(sheet, columns, places, clocks[role], options)
        for role, places in {"time": times, "cutoff": cutoff}.items()
        if places
    }
    if times:
        # A cutoff or a horizon tells a day's hours apart too, and must not hide them.
        group = [*series, *(n for role, n in others.items() if role != "horizon")]
        axes["time"] = _with_clock(axes["time"], columns, times, skipped, group, target)
        skipped = [n for n in skipped if columns[n] not in axes["time"].clock]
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
    return Roles(target, axes, series, forecasts, others, sorted(skipped + free))


def _axis(
    sheet: Sheet, columns: Columns, places: list[int], clock: list[int], options: ReadOptions
) -> Axis:
    """Among these places. Whole numbers that are no dates are steps."""
    names = [sheet.names[place] for place in places] if places[1:] else ["time"]
    part = Columns(Sheet(sheet.origin, "", names, [sheet.columns[place] for place in places]))
    axis = find_axis(part, part, msgspec.structs.replace(options, timestamp=""))
    kind, main = (axis.kind, axis.main) if axis.main else ("steps", part[:1])
    if kind == "steps" and clock:
        raise InputError(
            f"a time of day needs a date, and {quoted(columns[places[0]].name)} has none."
        )
    return Axis(kind, [columns[places[own.place]] for own in main], [columns[n] for n in clock])


def _with_clock(
    axis: Axis, columns: Columns, times: list[int], skipped: list[int], keys: list[int], target: int
) -> Axis:
    """A skipped column is the clock only if it tells apart the several targets of one date."""
    group = [columns[n] for n in keys]
    timed = axis.with_clock([columns[n] for n in (*times, *skipped)], group)
    if not timed.clock or timed.clock[0].place not in skipped:
        return timed
    days = [*axis.main, *group]
    is_one_target = count_distinct(*days, columns[target]) == count_distinct(*days)
    return axis if is_one_target or not tells_apart(timed.clock[0], axis.main, group, []) else timed


def _is_decimal(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+[.,]\d+", text))
