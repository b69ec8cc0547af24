"""The dates at which each fold's training, validation and test periods start."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from smartnoise_jax.data.steps import as_steps, as_times
from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Split

SPLITS = ("train", "validation", "test")
# Windows in no score that are traded all the same: nobody knows in advance that a day will tie,
# or that the bar for its label will be missing.
TEST_TIES = "test_tie"
_MOST_MONTHS = 12_000


class Period(NamedTuple):
    train: pd.Timestamp
    validation: pd.Timestamp
    test: pd.Timestamp
    end: pd.Timestamp


def is_step(text: str) -> bool:
    return re.fullmatch(r"-?\d{1,11}", text) is not None


def split_date(text: str, key: str, counts_steps: bool) -> pd.Timestamp | None:
    if not text:
        return None
    if counts_steps:
        if not is_step(text):
            raise InputError(f"bad value for {key}: the data counts steps, and {text!r} is none.")
        return pd.Timestamp(as_times([int(text)])[0])
    try:
        return pd.to_datetime(text, format="ISO8601", utc=True).tz_localize(None)
    except ValueError:
        raise InputError(f"bad value for {key}: {text!r} is no date like 2020-01-31.") from None


def as_text(time: pd.Timestamp, counts_steps: bool) -> str:
    """What `split_date` reads back."""
    return str(as_steps(time.ceil("s").to_datetime64())) if counts_steps else time.isoformat()


def day_of(text: str) -> str:
    """Of a time from `as_text`."""
    return text.partition("T")[0]


def split_starts(split: Split, counts_steps: bool) -> list[pd.Timestamp | None]:
    """The start of validation, that of the test, and its end, where they are given."""
    keys = ("validation", "test", "end")
    starts = [split_date(getattr(split, key), f"split.{key}", counts_steps) for key in keys]
    if starts[0] and starts[1] and starts[0] >= starts[1]:
        raise InputError(
            f"split.validation ({split.validation}) must precede split.test ({split.test})."
        )
    return starts


def fold_periods(split: Split, dates: NDArray, counts_steps: bool = False) -> list[Period]:
    """Walks forward over the data's distinct `dates`. One fold is the usual single split."""
    if counts_steps and (split.fold_months or split.train_months):
        raise InputError("split.fold_months and split.train_months need dates, not steps.")
    if split.fold_months * (split.folds + 1) + split.train_months > _MOST_MONTHS:
        raise InputError(
            "split.fold_months, times split.folds, and split.train_months add up to over "
            f"{_MOST_MONTHS // 12:,} years."
        )
    validation, test, given_end = split_starts(split, counts_steps)
    end = pd.Timestamp(dates[-1]) + pd.Timedelta(microseconds=1)
    end = min(end, given_end or end)
    if split.fold_months:
        step = pd.DateOffset(months=split.fold_months)
        month_end = (end - pd.Timedelta(microseconds=1)).normalize() + pd.offsets.MonthBegin()
        test = test or (validation + step if validation else month_end - step * split.folds)
        tests = [min(test + step * fold, end) for fold in range(split.folds)]
        end = min(test + step * split.folds, end)
        validations = [start - (test - validation if validation else step) for start in tests]
    else:
        validations, tests = _starts_by_share(split, dates, validation, test, end)
    memory, first = pd.DateOffset(months=split.train_months), pd.Timestamp(dates[0])
    trains = [start - memory if split.train_months else first for start in validations]
    return list(map(Period, trains, validations, tests, [*tests[1:], end], strict=True))


def last_period(
    split: Split, first: pd.Timestamp, last: pd.Timestamp, stretch: pd.Timedelta
) -> Period:
    """An update's: it can forecast from the `last` date on which a label became known."""
    validation, memory = last - stretch, pd.DateOffset(months=split.train_months)
    train = validation - memory if split.train_months else first
    return Period(train, validation, last, last + pd.Timedelta(microseconds=1))


def _starts_by_share(
    split: Split,
    dates: NDArray,
    validation: pd.Timestamp | None,
    test: pd.Timestamp | None,
    end: pd.Timestamp,
) -> tuple[list[pd.Timestamp], list[pd.Timestamp]]:
    """Each fold's validation and test start. Shares count dates, so that a hole takes none."""

    def place(date: pd.Timestamp) -> int:
        return int(np.searchsorted(dates, date.to_datetime64()))

    def dates_at(places: NDArray, given: pd.Timestamp | None) -> list[pd.Timestamp]:
        whole = np.ceil(places.round(6)).astype(int).clip(0, len(dates) - 1)
        first, *others = map(pd.Timestamp, dates[whole])
        return [given or first, *others]

    last = place(end) - 1
    if test:
        start = float(place(test))
    elif validation:
        shares = split.validation_share + split.test_share
        start = last - (last - place(validation)) * split.test_share / shares
    else:
        start = last * (1 - split.test_share)
    share_before_test = split.validation_share / (1 - split.test_share)
    before = start - place(validation) if validation else start * share_before_test
    starts = start + (last - start) * np.arange(split.folds) / split.folds
    return dates_at(starts - before, validation), dates_at(starts, test)
