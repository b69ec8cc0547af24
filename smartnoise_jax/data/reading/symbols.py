"""The columns that tell a sheet's symbols or series apart."""

import re

import numpy as np
import pandas as pd

from smartnoise_jax.data.reading.columns import KEY, Column, Columns, rank_of
from smartnoise_jax.data.reading.sheet import is_text, sample


def named_group(columns: Columns, stated: str) -> list[Column]:
    if stated:
        return columns.several(stated, "group")
    found = [own for own in columns if own.role == "symbol" and own.is_filled]
    # Prices under a ticker such as SYM, or a stock level, are not names.
    sure = ("symbol", "ticker", "permno")
    found = [own for own in found if own.key in sure or not _has_fractions(own)]
    return sorted(found, key=lambda own: rank_of(own.name))[:1]


def found_group(free: list[Column], times: np.ndarray | None) -> list[Column]:
    """The fewest labels that tell repeated times apart; else those that each fill one block."""
    labelled = [own for own in free if may_label(own)]
    labelled = [own for own in labelled if 2 < len(own.labels[0]) <= len(own.cells) / 2 + 1]
    if labelled and times is not None:
        moments, dated = pd.factorize(times)[0], (~np.isnat(times)).sum()
        groups = [[own] for own in sorted(labelled, key=lambda own: len(own.labels[0]))]
        for group in [*groups, [own for own in labelled if own.is_identifier]]:
            names, codes = labels_of(group, "", len(times))
            pairs = len(pd.unique((moments * len(names) + codes)[moments >= 0]))
            if pairs >= max(0.99 * dated, 1.1 * (moments.max() + 1)):
                return group
    for column in labelled:
        count, codes = len(column.labels[0]) - 1, column.labels[1][column.labels[1] > 0]
        in_blocks = np.count_nonzero(np.diff(codes)) == count - 1
        is_key = KEY.search(column.name) and not _has_fractions(column)
        in_turn = times is None and is_key and (codes[count:] == codes[:-count]).all()
        if in_turn or (in_blocks and (is_key or (times is None and not column.is_numeric))):
            return [column]
    return []


def labels_of(group: list[Column], default: str, rows: int) -> tuple[list[str], np.ndarray]:
    """The names, and each row's place among them. A row that lacks a part is named ""."""
    if not group:
        return [default.strip() or "series"], np.zeros(rows, np.int32)
    names, codes = group[0].labels
    for others, own in (column.labels for column in group[1:]):
        codes, pairs = pd.factorize((codes > 0) * (own > 0) * (codes * np.int64(len(others)) + own))
        names = [f"{names[n // len(others)]}_{others[n % len(others)]}" if n else "" for n in pairs]
    return names, codes


def may_label(column: Column) -> bool:
    is_named = column.is_identifier or bool(KEY.search(column.name))
    if column.is_numeric:
        return is_named
    return is_text(column.cells) and column.key != "hour" and column.spelling != "clock"


def _has_fractions(column: Column) -> bool:
    return any(re.fullmatch(r"\d+[.,]\d+", str(cell)) for cell in sample(column.cells))
