"""The dates at which each fold's training, validation and test periods start."""

import itertools
from typing import NamedTuple

import pandas as pd

from smartnoise_jax.errors import InputError
from smartnoise_jax.experiment.config import Split

SPLITS = ("train", "validation", "test")
# Ties are in no score, but a backtest cannot know in advance that a day will tie.
TEST_TIES = "test_tie"


class Period(NamedTuple):
    train: pd.Timestamp
    validation: pd.Timestamp
    test: pd.Timestamp
    end: pd.Timestamp


def split_date(text: str, key: str) -> pd.Timestamp | None:
    try:
        return pd.to_datetime(text, format="ISO8601", utc=True).tz_localize(None) if text else None
    except ValueError:
        raise InputError(f"bad value for {key}: {text!r} is no date like 2020-01-31.") from None


def fold_periods(split: Split, first: pd.Timestamp, last: pd.Timestamp) -> list[Period]:
    """Walks forward over the data from `first` to `last`. One fold is the usual single split."""
    validation = split_date(split.validation, "split.validation")
    test = split_date(split.test, "split.test")
    end = last + pd.Timedelta(microseconds=1)
    end = min(end, split_date(split.end, "split.end") or end)
    if split.fold_months:
        step = pd.DateOffset(months=split.fold_months)
        month_end = (end - pd.Timedelta(microseconds=1)).normalize() + pd.offsets.MonthBegin()
        test = test or (validation + step if validation else month_end - step * split.folds)
        starts = [min(test + step * fold, end) for fold in range(split.folds + 1)]
        before = test - validation if validation else step
    else:
        shares = split.validation_share + split.test_share
        if not test and validation:
            test = end - (end - validation) * (split.test_share / shares)
        test = test or end - (end - first) * split.test_share
        starts = [test + (end - test) * (fold / split.folds) for fold in range(split.folds)] + [end]
        share_before_test = split.validation_share / (1 - split.test_share)
        before = test - validation if validation else (test - first) * share_before_test
    memory = pd.DateOffset(months=split.train_months)
    return [
        Period(
            start - before - memory if split.train_months else first, start - before, start, stop
        )
        for start, stop in itertools.pairwise(starts)
    ]
