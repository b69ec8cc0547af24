"""What each column of a table of forecasts holds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.columns import Column, Columns
from smartnoise_jax.data.reading.sheet import Sheet, sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.outside.pool import Pool, is_headed, starts_whole
from smartnoise_jax.outside.times import Axes, named_time, take_times, with_clock
from smartnoise_jax.wording import listed, quoted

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


class Roles(NamedTuple):
    target: Column
    axes: Axes
    series: list[Column]
    forecasts: list[Column]  # one a model; or the only one, if a column names the model
    others: dict[str, Column]  # "model", "seed", "horizon" and "class", where they exist
    skipped: list[Column]


def find_roles(sheet: Sheet, names: Names, options: ReadOptions) -> Roles:
    """The named columns go first, then the surer guesses. The numbers left are forecasts."""
    if not sheet.names:
        raise InputError(f"{sheet.origin.label} needs a header row that names its columns.")
    pool = Pool(Columns(sheet))
    target = pool.named(names.target, "target")
    time, cutoff = named_time(pool, names.time, "time"), named_time(pool, names.cutoff, "cutoff")
    series = [pool.named(name, "series") for name in names.series]
    models = [own for own in pool.known("model") if not own.is_numeric or own.key == "modelid"]
    others = {"model": pool.take(models[:1])[0]} if models else {}
    forecasts = [] if models else [pool.named(name, "models") for name in names.models]
    times = take_times(pool, time, cutoff, options)
    for role in ("seed", "horizon", "class"):
        found = [
            n for n in pool.known(role) if starts_whole(n) or (role == "seed" and _is_label(n))
        ]
        if found:
            others[role] = pool.take(found[:1])[0]
    numbers = pool.take(n for n in pool.free if _ROW_NUMBER.fullmatch(n.key) and starts_whole(n))
    pool.take(own for own in pool.free if _NO_FORECAST.search(own.name))
    labels = pool.take(own for own in pool.free if _is_label(own))
    series = series or labels
    # A cutoff or a horizon tells a day's hours apart too, and must not hide them.
    group = [*series, *(own for role, own in others.items() if role != "horizon")]
    axes = with_clock(times, group, target)
    forecasts = forecasts or _forecasts(pool, others.get("model"))
    used = {target, *series, *forecasts, *others.values(), *numbers}
    used.update(own for axis in axes.values() for own in axis.used)
    return Roles(
        target, axes, series, forecasts, others, [n for n in pool.columns if n not in used]
    )


def _is_label(column: Column) -> bool:
    """Text, or whole numbers under a name for it. Some decimals among text are forecasts."""
    is_series = is_headed(column, "series")
    if column.is_numeric:
        return bool(is_series or _IDENTIFIER.search(column.name)) and starts_whole(column)
    texts = sample(column.cells).cast("string").to_pylist()
    decimals = sum(bool(re.fullmatch(r"-?\d+[.,]\d+", text)) for text in texts)
    return is_series or 10 * decimals < len(texts)


def _forecasts(pool: Pool, model: Column | None) -> list[Column]:
    forecasts = (model and pool.known("forecast")[:1]) or pool.free
    if model and len(forecasts) != 1:
        raise InputError(
            f"{quoted(model.name)} names the model of each row, so one column must hold the "
            f"forecasts; head it 'forecast'. Now {pool.columns.found}."
        )
    if not forecasts:
        raise InputError(f"no column of numbers is left to be a forecast; {pool.columns.found}.")
    if len(set(names := [own.name for own in forecasts])) < len(names):
        raise InputError(f"two models have one name: {listed(names)}.")
    return forecasts
