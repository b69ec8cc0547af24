"""Dates as people write them: a table of formats for pandas, and a check for ambiguity."""

import contextlib
import functools
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading.clocks import NO_OFFSET, NO_TIME, UTC, Readings, parse_clocks
from smartnoise_jax.data.reading.numbers import parse_numbers
from smartnoise_jax.data.reading.sheet import Cells, distinct, option, sample
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import quoted

# Of a day as `_normal` spells it: with hyphens, and "m3" for March.
_SURE = "%Y-%m-%d %Y%m%d %Y-%m %m-%Y %Y-m%m m%m-%Y %Y-m%m-%d"
_SURE += " %d-m%m-%Y %d-m%m-%y m%m-%d-%Y m%m-%d-%y"
_FORMATS = {
    "dmy": f"{_SURE} %d-%m-%Y %d-%m-%y %d%m%y %d%m%Y",
    "mdy": f"{_SURE} %m-%d-%Y %m-%d-%y %m%d%y %m%d%Y",
    "ymd": f"{_SURE} %y-%m-%d %y%m%d",
}
_FIELDS = {"Y": r"[12]\d{3}", "m": "(0?[1-9]|1[0-2])", "d": r"(0?[1-9]|[12]\d|3[01])"}
_FIELDS |= {"H": r"([01]\d|2[0-4])", "M": r"[0-5]\d"}
_MONTH_NAMES = (
    "jan janv ene gen january|feb fev fevr february|mar mrz mars march|apr avr abr april|"
    "may mai mag|jun juin giu june|jul juil lug july|aug aout ago august|sep sept set september|"
    "oct okt out ott october|nov november|dec dez dic december"
)
_MONTHS = {n: f"m{k}" for k, own in enumerate(_MONTH_NAMES.split("|"), 1) for n in own.split()}
_FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|at|de|t")
_DAY_AND_HOUR = re.compile(r"(?i)(.*[^\d.])(\d[\d.]*(?: ?[ap]m|z)?)\s*")
_FIRST_OF_1900S = 50  # among two-digit years
# A column of numbers is told by its median: spelling -> (lowest, highest).
_NUMBER_RANGES = {
    "%Y": (1600, 2200),
    "%Y%m": (1600_01, 2200_12),
    "%Y%m%d": (1600_01_01, 2200_12_31),
    "digits": (1_01_00, 31_12_2200),
    "%Y%m%d%H": (1900_01_01_00, 2100_01_01_00),
    "%y%m%d%H%M": (1_01_01_00_00, 99_12_31_23_59),
    "%Y%m%d%H%M": (1980_01_01_00_00, 2100_01_01_00_00),
    "%Y%m%d%H%M%S": (1900_01_01_00_00_00, 2100_01_01_00_00_00),
    "spreadsheet day": (10_000, 80_000),
    "MATLAB day": (690_000, 780_000),
    "Unix time": (1e8, 4.2e18),
}
_DAY_NUMBER_OF_1970 = {"spreadsheet day": 25_569, "MATLAB day": 719_529}


def is_written_date(cell: str) -> bool:
    """Whether a cell spells a date, other than as a bare number."""
    is_number = re.fullmatch(r"\W*[\d.,]*\W*", cell) and cell.count(".") != 2
    return not is_number and len(cell) < 80 and any(_formats(_halves(cell.partition(":")[0])[0]))


def spelling_of(cells: Cells) -> str:
    """How a column seems to spell its times: "" if it holds none, "clock" if no dates."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "typed"
    if pa.types.is_nested(cells.type) or not len(few := sample(cells)):
        return ""
    texts = [text.strip() for text in few[:: len(few) // 30 + 1].cast(pa.string()).to_pylist()]
    for spelling, fits in ("clock", re.compile(r"\d\d?:\d\d").match), ("text", is_written_date):
        if 2 * sum(bool(fits(text)) for text in texts) >= len(texts):
            return spelling
    numbers = parse_numbers(pa.chunked_array([texts]), ".")
    if 2 * np.isfinite(numbers).sum() < len(texts):
        return ""
    median = np.median(numbers[np.isfinite(numbers)])

    def share(name: str) -> float:
        if name == "digits":
            return max(np.mean([np.array(_formats(text)) != "" for text in texts], axis=0))
        width = len(str(_NUMBER_RANGES[name][1]))
        fits = np.mean([name[0] != "%" or _fits(f"{own:0{width}.0f}", name) for own in numbers])
        return float(fits > 0.5 and _are_short_minutes(cells)) if "%y" in name else fits

    shares = {n: share(n) for n, (low, high) in _NUMBER_RANGES.items() if low <= median <= high}
    return max((name for name in shares if shares[name] > 0.5), key=shares.__getitem__, default="")


def _are_short_minutes(cells: Cells) -> bool:
    """Whether ten digits are yymmddhhmm. A short stretch of Unix time may fit that by chance."""
    values = pd.Series(parse_numbers(pa.chunked_array([cells.unique()]), "."))
    values = values[values.between(0, 1e10)]
    if np.mean([_fits(f"{own:010.0f}", "%y%m%d%H%M") for own in values[:2000]]) < 0.99:
        return False
    days, hours, minutes = (own.nunique() for own in (values // 10**4, values // 100, values % 100))
    is_spread = len(values) >= 10 and (days > 1 or min(hours, minutes) > 1)
    return is_spread or values.median() > 2**31  # as Unix time, after 2038


def parse_times(cells: Cells, label: str, options: ReadOptions) -> Readings:
    """Reads a column of dates, with or without times of day."""
    spelling = spelling_of(cells)
    if spelling == "typed":
        if (zone := getattr(cells.type, "tz", None)) is None:
            return Readings(_as_clock(cells))
        clock = _as_clock(pc.local_timestamp(cells))
        return Readings(clock, clock - _as_clock(cells), zone)
    if options.date_format:
        return _formatted(cells, options.date_format)
    if spelling in _NUMBER_RANGES and spelling != "digits":
        return _from_numbers(parse_numbers(cells, "."), spelling)
    cells = cells.cast(pa.string())
    with contextlib.suppress(pa.ArrowInvalid):
        sample(cells).cast(pa.timestamp("us"))  # a cast that fails on every cell is slow
        return Readings(_as_clock(cells), NO_OFFSET, "ISO 8601")
    return _from_text(cells, label, options.date_order)


def _as_clock(cells: Cells) -> np.ndarray:
    return cells.cast(pa.timestamp("us"), safe=False).to_numpy()


def _formatted(cells: Cells, spelling: str) -> Readings:
    texts, codes = distinct(cells)
    try:
        times = pd.to_datetime(texts, format=spelling, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format is not valid: {error}") from None
    times = _in_their_century(times) if "%y" in spelling else times
    clock = times.tz_localize(None).as_unit("us").to_numpy()[codes]
    return Readings(clock, UTC if "%z" in spelling.lower() else NO_OFFSET, spelling)


def _from_numbers(numbers: np.ndarray, spelling: str) -> Readings:
    size, (low, high) = np.abs(numbers), _NUMBER_RANGES[spelling]
    if spelling[0] == "%":
        least = 0 if "%y" in spelling else low / 2
        is_known = (numbers == numbers.round()) & (numbers >= least) & (numbers <= high)
        digits = pa.array(np.where(is_known, numbers, 0).astype(np.int64), mask=~is_known)
        text = pc.utf8_lpad(digits.cast(pa.string()), len(str(high)), "0")
        return _formatted(pa.chunked_array([text]), spelling)
    if spelling == "Unix time":
        # Row by row, since Binance changed its unit within a series. Between 1e10 and 1e11 can
        # only be milliseconds near 1970, and then so are the smaller numbers.
        in_seconds = (size < 1e10) & ~((size >= 1e10) & (size < 1e11)).any()
        micros = numbers * np.select([in_seconds, size < 1e14, size < 1e17], [1e6, 1e3, 1], 1e-3)
    else:  # a fraction of a day is too coarse for anything finer than a second
        days = np.where(numbers > 60, numbers - _DAY_NUMBER_OF_1970[spelling], np.nan)
        micros = np.round(days * 86_400) * 1e6
    is_known = np.abs(micros) < 2**53
    clock = np.where(is_known, micros, 0).round().astype(np.int64).view("M8[us]")
    offset = UTC if spelling == "Unix time" else NO_OFFSET
    return Readings(np.where(is_known, clock, NO_TIME), offset, spelling)


def _from_text(text: Cells, label: str, order: str) -> Readings:
    # Cut at the first colon: both halves repeat a great deal, and each is read once.
    cut = pc.split_pattern(
        pc.binary_join_element_wise(text.fill_null(""), "", ":"), ":", max_splits=1
    )
    (heads, head), (tails, tail) = (distinct(pc.list_element(cut, half)) for half in (0, 1))
    (days, day), (hours, hour) = (
        distinct(pa.chunked_array([own])) for own in zip(*map(_halves, heads), strict=True)
    )
    readings = dict(zip(_FORMATS, _read_days(days), strict=True))
    order = order or _order(readings, days, label)
    clock, pairs = pd.factorize(hour.astype(np.int64)[head] * len(tails) + tail)
    since, offset = parse_clocks(
        tuple(f"{hours[n // len(tails)]}:{tails[n % len(tails)]}".rstrip(":") for n in pairs)
    )
    spelling = "text" if np.array_equal(readings["dmy"], readings["mdy"], True) else order
    return Readings(readings[order][day[head]] + since[clock], offset[clock], spelling)


def _read_days(days: list[str]) -> np.ndarray:
    """`[order, day]`."""
    texts, forms = np.array([_normal(day) for day in days]), np.array([*map(_formats, days)]).T
    found = np.full(forms.shape, NO_TIME)
    for own, chosen in zip(found, forms, strict=True):
        for form in set(chosen.tolist()) - {""}:
            read = pd.to_datetime(texts[chosen == form], format=form, errors="coerce")
            own[chosen == form] = _in_their_century(read) if "%y" in form else read
    return found


def _in_their_century(days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """From 1950 to 2049, unless the years run on from before 1950."""
    years, first = set(days.year % 100), _FIRST_OF_1900S
    while {first, first - 1} <= years:
        first -= 1
    return days.where(days.year < 2000 + first, days - pd.DateOffset(years=100))


def _order(readings: dict[str, np.ndarray], days: list[str], label: str) -> str:
    """The order that reads the most dates or, of several, the only one that keeps them sorted."""
    read = {order: pd.Index(own).dropna() for order, own in readings.items()}
    best = [order for order in read if len(read[order]) == max(map(len, read.values()))]
    if all(read[order].equals(read[best[0]]) for order in best):
        return best[0]
    first, second = (readings[order].view(np.int64) for order in (best[0], best[-1]))
    example = days[(first != second).argmax()]
    is_sorted = [
        n for n in best if read[n].is_monotonic_increasing or read[n].is_monotonic_decreasing
    ]
    if len(best := is_sorted or best) == 1 or (best == ["dmy", "mdy"] and "." in example):
        return best[0]  # with dots, the day comes first
    raise InputError(
        f"cannot tell the day/month order of dates like {quoted(example.strip())} in {label}; "
        f"state it with {option('date_order', 'dmy')} (day first), mdy or ymd."
    )


def _halves(head: str) -> tuple[str, str]:
    """The day, and as much of the time as comes before a colon."""
    match = _DAY_AND_HOUR.fullmatch(head)
    return (match[1], match[2]) if match and "%d" in "".join(_formats(match[1])) else (head, "0")


@functools.lru_cache(maxsize=2**16)
def _normal(day: str) -> str:
    day = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", day)).strip().lower()
    day = re.sub(r"^(\d{4})\W?q([1-4])$", lambda m: f"{m[1]}-{3 * int(m[2]) - 2}", day)
    words = re.findall("[0-9]+|[a-z]+", re.sub(r"^(\d{4})m(?=\d)", r"\1-", day))
    return "-".join(_MONTHS.get(word, word) for word in words if not _FILLER.fullmatch(word))


@functools.lru_cache(maxsize=2**16)
def _formats(day: str) -> tuple[str, ...]:
    """The day's format in each order; "" where it has none."""
    text, orders = _normal(day), map(str.split, _FORMATS.values())
    return tuple(next((form for form in own if _fits(text, form)), "") for own in orders)


def _fits(text: str, form: str) -> bool:
    return bool(_pattern(form).fullmatch(text))


@functools.cache
def _pattern(form: str) -> re.Pattern[str]:
    pattern = re.sub("%(.)", lambda field: _FIELDS.get(field[1], r"\d\d"), form)
    return re.compile(pattern if "-" in form else pattern.replace("?", ""))
