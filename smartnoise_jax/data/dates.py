"""Dates and times as people write them, as a clock reading and its offset from UTC."""

import contextlib
import datetime
import functools
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from smartnoise_jax.data.numbers import parse_numbers
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.sheet import Cells, option, quoted, sample
from smartnoise_jax.errors import InputError

_ORDERS = ("dmy", "mdy", "ymd")
_HOUR = 3600 * 10**6
_DAY = 24 * _HOUR
_NAT = np.iinfo(np.int64).min
_MONTH_NAMES = (
    "jan janv ene gen january|feb fev fevr february|mar mrz mars march|apr avr abr april|"
    "may mai mag|jun juin giu june|jul juil lug july|aug aout ago august|sep sept set september|"
    "oct okt out ott october|nov november|dec dez dic december"
)
_MONTHS = {n: k + 1 for k, names in enumerate(_MONTH_NAMES.split("|")) for n in names.split()}
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)|(?<![a-z])t(?=\d)|\b(?:at|de)\b"
)
_AFTER_HOUR = re.compile(
    r"(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"  # minutes, seconds, am or pm
    r" ?([a-z]{1,4})? ?(?:([-+])(\d\d?):?(\d\d)?)?"  # zone, offset
)
# Only the abbreviations that mean one thing: CST, IST and BST do not.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cet": 1, "cest": 2, "jst": 9}
# A column of numbers is told by its median: spelling -> (lowest, highest).
_NUMBER_RANGES = {
    "%Y": (1600, 2200),
    "spreadsheet day": (10_000, 80_000),
    "%Y%m": (160_001, 220_012),
    "MATLAB day": (690_000, 780_000),
    "%Y%m%d": (1600_01_01, 2200_12_31),
    "%Y%m%d%H%M": (1980_01_01_00_00, 2100_01_01_00_00),
    "%Y%m%d%H%M%S": (1900_01_01_00_00_00, 2100_01_01_00_00_00),
    "Unix time": (1e8, 4.2e18),
}
_DAY_NUMBER_OF_1970 = {"spreadsheet day": 25_569, "MATLAB day": 719_529}


class Readings(NamedTuple):
    """`clock` is datetime64[us], NaT where unreadable. `offset` is NaT where none is written."""

    clock: np.ndarray
    offset: np.ndarray | np.timedelta64
    spelling: str


NO_OFFSET = np.timedelta64("NaT", "us")
_UTC = np.timedelta64(0, "us")


def is_written_date(cell: str) -> bool:
    """Whether a cell spells a date, other than as a bare number."""
    head = cell.partition(":")[0]
    is_number = re.fullmatch(r"[\d\s.,]*", cell) and cell.count(".") != 2
    if is_number or len(head) > 40:
        return False
    return max(_parse_day(head)) != _NAT


def spelling_of(cells: Cells) -> str:
    """How a column seems to spell its times: "" if it holds none, "clock" if no dates."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "typed"
    if pa.types.is_nested(cells.type) or not len(few := sample(cells)):
        return ""
    texts = [text.strip() for text in few[:: len(few) // 9 + 1].cast(pa.string()).to_pylist()]
    for spelling, fits in (("text", is_written_date), ("clock", re.compile(r"\d\d?:\d\d").match)):
        if 2 * sum(bool(fits(text)) for text in texts) >= len(texts):
            return spelling
    numbers = parse_numbers(pa.chunked_array([texts]), ".")
    if 2 * np.isfinite(numbers).sum() < len(texts):
        return ""
    median = np.median(numbers[np.isfinite(numbers)])
    return next((name for name, (low, high) in _NUMBER_RANGES.items() if low <= median <= high), "")


def parse_times(cells: Cells, label: str, options: ReadOptions) -> Readings:
    """Reads a column of dates, with or without times of day."""
    spelling = spelling_of(cells)
    if spelling == "typed":
        instants = _as_clock(cells)
        if getattr(cells.type, "tz", None) is None:
            return Readings(instants, NO_OFFSET, "")
        if cells.type.tz == "UTC":
            return Readings(instants, _UTC, "")
        clock = _as_clock(pc.local_timestamp(cells))
        return Readings(clock, clock - instants, cells.type.tz)
    if options.date_format:
        return _parse_formatted(cells, options.date_format)
    if spelling in _NUMBER_RANGES:
        return _parse_numbers(parse_numbers(cells, "."), spelling)
    return _parse_text(cells.cast(pa.string()), label, options.date_order)


def parse_clock(cells: Cells) -> np.ndarray:
    """Reads times of day (`19:05`, `190500`, `1905` or `19`) as timedelta64[us]."""
    texts, codes = _distinct(cells.cast(pa.string()))
    texts = [text.strip() for text in texts]
    digits = max((len(text) for text in texts if text.isdigit()), default=0)
    micros = []
    for text in texts:
        if text.isdigit():
            text = ":".join(re.findall("..", text.zfill(digits + digits % 2)))
        hour, _, rest = text.partition(":")
        past_hour, half_day, offset = _parse_after_hour(rest)
        valid = hour.isdecimal() and int(hour) <= 24 and past_hour != _NAT and offset == _NAT
        micros.append(_on_dial(int(hour), half_day) * _HOUR + past_hour if valid else _NAT)
    return np.array(micros, np.int64).view("m8[us]")[codes]


def _as_clock(cells: Cells) -> np.ndarray:
    return cells.cast(pa.timestamp("us"), safe=False).to_numpy()


def _distinct(text: Cells) -> tuple[list[str], np.ndarray]:
    """The distinct cells in order of appearance, and each row's place among them."""
    encoded = text.fill_null("").dictionary_encode().combine_chunks()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def _parse_formatted(cells: Cells, spelling: str) -> Readings:
    texts, codes = _distinct(cells.cast(pa.string()))
    try:
        times = pd.to_datetime(texts, format=spelling, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"data.date_format is not valid: {error}") from None
    clock = times.tz_localize(None).as_unit("us").to_numpy()[codes]
    return Readings(clock, _UTC if "%z" in spelling.lower() else NO_OFFSET, spelling)


def _parse_numbers(numbers: np.ndarray, spelling: str) -> Readings:
    known = np.abs(numbers) < 9e18
    numbers = np.where(known, numbers, 0)
    offset: np.timedelta64 = NO_OFFSET
    if spelling == "Unix time":
        # Row by row, since Binance changed its unit within a series. Between 1e10 and 1e11 can
        # only be milliseconds near 1970, and then so are the smaller numbers.
        size, offset = np.abs(numbers), _UTC
        in_seconds = (size < 1e10) & ~((size >= 1e10) & (size < 1e11)).any()
        micros = numbers * np.select([in_seconds, size < 1e14, size < 1e17], [1e6, 1e3, 1], 1e-3)
        known &= micros < 2**53
    elif spelling in _DAY_NUMBER_OF_1970:
        # A fraction of a day is too coarse for anything finer than a second.
        micros = np.round((numbers - _DAY_NUMBER_OF_1970[spelling]) * 86_400) * 1e6
        known &= (numbers > 60) & (np.abs(micros) < 2**53)
    else:
        low, high = _NUMBER_RANGES[spelling]
        known &= (numbers % 1 == 0) & (numbers >= low / 2) & (numbers <= high)
        digits = pa.array(numbers.astype(np.int64), mask=~known)
        return _parse_formatted(pa.chunked_array([digits]), spelling)
    clock = np.where(known, micros, 0).round().astype(np.int64).view("M8[us]")
    clock[~known] = np.datetime64("NaT", "us")
    return Readings(clock, offset, spelling)


def _parse_text(text: Cells, label: str, stated_order: str) -> Readings:
    with contextlib.suppress(pa.ArrowInvalid):
        sample(text).cast(pa.timestamp("us"))  # a cast that fails on every cell is slow
        return Readings(_as_clock(text), NO_OFFSET, "ISO 8601")
    # Cut at the first colon: both halves repeat a great deal, so each is parsed once in Python.
    halves = pc.split_pattern(
        pc.binary_join_element_wise(text.fill_null(""), "", ":"), ":", max_splits=1
    )
    heads, head_codes = _distinct(pc.list_element(halves, 0))
    tails, tail_codes = _distinct(pc.list_element(halves, 1))
    readings = np.array([_parse_day(head) for head in heads], np.int64).T
    order, hours = _choose_order(dict(zip(_ORDERS, readings, strict=True)), stated_order)
    if not order:
        differing = 2 * (readings[0] != readings[1]) + (readings[0] != readings[2])
        raise InputError(
            f"cannot tell the day/month order of dates like {quoted(heads[differing.argmax()])} in "
            f"{label}; state it with {option('date_order', 'dmy')} (day first), mdy or ymd."
        )
    after = np.array([_parse_after_hour(tail[:-1]) for tail in tails], np.int64)
    clock = hours.view("M8[us]")[head_codes] + after[:, 0].view("m8[us]")[tail_codes]
    if after[:, 1].any():
        hour = hours[head_codes] % _DAY // _HOUR
        clock += (_on_dial(hour, after[tail_codes, 1]) - hour) * np.timedelta64(1, "h")
    spelling = order if (readings[0] != readings[1]).any() else "text"
    return Readings(clock, after[:, 2].view("m8[us]")[tail_codes], spelling)


def _choose_order(readings: dict[str, np.ndarray], stated: str) -> tuple[str, np.ndarray]:
    """The order that reads the most dates or, of several, the only one that keeps them sorted."""
    if stated:
        return stated, readings[stated]
    most = max((hours != _NAT).sum() for hours in readings.values())
    best = [(order, hours) for order, hours in readings.items() if (hours != _NAT).sum() == most]
    if all(np.array_equal(hours, best[0][1]) for _, hours in best):
        return best[0]
    steps = {order: np.diff(hours[hours != _NAT]) for order, hours in best}
    in_order = [order for order, step in steps.items() if (step >= 0).all() or (step <= 0).all()]
    return (in_order[0], readings[in_order[0]]) if len(in_order) == 1 else ("", best[0][1])


@functools.lru_cache(maxsize=2**15)
def _parse_day(text: str) -> tuple[int, ...]:
    """A date and perhaps an hour, in microseconds since 1970, as each of `_ORDERS` reads it."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    bare = _FILLER.sub(" ", bare.strip().lower())
    bare = re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", bare)
    bare = re.sub(r"^(\d{4})\W?q([1-4])$", lambda m: f"{m[1]}-{3 * int(m[2]) - 2}", bare)
    words = re.findall(r"[0-9]+|[a-z]+", bare)
    if len(words) == 2 and re.fullmatch(r"\d{4}[-/m]\d\d?|\w+[-/ ]\d{4}", bare):
        words = [*sorted(words, key=lambda word: word.isdigit() and len(word) == 4)[::-1], "1"]
    if len(words) not in (3, 4) or max(map(len, words)) > 9:
        return (_NAT,) * len(_ORDERS)
    if len(words[0]) == 4 and words[0].isdigit():
        orders: tuple[str, ...] = ("ymd",) * len(_ORDERS)
    elif words[0] in _MONTHS:
        orders = ("mdy",) * len(_ORDERS)
    else:
        orders = ("dmy",) * len(_ORDERS) if words[1] in _MONTHS else _ORDERS
    return tuple(_micros(**dict(zip(f"{order}h", words, strict=False))) for order in orders)


def _micros(y: str, m: str, d: str, h: str = "0") -> int:
    try:
        year = int(y)
        if len(y) == 2:  # data lies in the past
            year += 2000 if 2000 + year <= datetime.date.today().year + 1 else 1900
        day = datetime.date(year, _MONTHS.get(m) or int(m), int(d))
        valid = year >= 1000 and int(h) <= 24 and len(d) <= 2
    except ValueError:
        return _NAT
    return (day - datetime.date(1970, 1, 1)).days * _DAY + int(h) * _HOUR if valid else _NAT


def _parse_after_hour(text: str) -> tuple[int, int, int]:
    """Microseconds past the hour; -1, 0 or 1 for am, neither or pm; and the offset."""
    if not text:
        return 0, 0, _NAT
    match = _AFTER_HOUR.fullmatch(unicodedata.normalize("NFKC", text).strip(' "').lower())
    if not match or int(match[1]) > 59 or (match[4] and match[4] not in _ZONE_HOURS):
        return _NAT, 0, _NAT
    minutes, seconds, half_day, zone, sign, zone_hours, zone_minutes = match.groups("")
    offset = _ZONE_HOURS[zone] * _HOUR if zone else _NAT
    if sign:
        offset = int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0)) * 60 * 10**6
    past_hour = round((60 * int(minutes) + float(seconds.replace(",", ".") or 0)) * 1e6)
    return past_hour, {"a": -1, "": 0, "p": 1}[half_day], offset


def _on_dial(hour: np.ndarray | int, half_day: np.ndarray | int) -> np.ndarray:
    return np.where(half_day == 0, hour, hour % 12 + 12 * (half_day > 0))
