"""Real files, and the sample forms whose right results are known."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table


def test_equities(shared):
    table = read_table(shared / "data/equities_daily")
    assert table.left_out == {"no prices": 25, "non-positive price": 9}
    assert table.frame.shape == (4_980_488 - 34, 7)
    assert len(table.frame["symbol"].cat.categories) == 1211
    assert (table.frame[["open", "high", "low", "close"]] > 0).all(axis=None)


def test_crypto(shared):
    frame = read_table(shared / "data/crypto_minute.parquet").frame
    assert len(frame) == 1_571_649
    assert frame["timestamp"][1] == pd.Timestamp("2020-01-01 00:01")


def test_workbook_of_unlike_sheets(shared):
    table = read_table(shared / "data/bao2017_raw_data.xlsx", ReadOptions(features=("*",)))
    first = table.frame.groupby("symbol").head(1).set_index("symbol")
    assert len(first) == 12
    assert not table.left_out and "range of 1 bar was widened" in str(table.notes)
    assert first.loc["HangSeng Index Data", ["open", "close"]].tolist() == [21785.3906, 21704.4492]
    assert first.loc["Nifty 50 index Data", "timestamp"] == pd.Timestamp("2008-07-01")
    assert np.isnan(first.loc["S&P500 Index Future Data", ["open", "MACD"]].astype(float)).all()
    assert first["US Dollar Index"].count() == 6
    assert not [name for name in table.extras if "time" in name.lower()]


@pytest.mark.parametrize(
    ("name", "target", "rows", "groups", "extras"),
    [
        ("ETTh1.csv", "OT", 17_420, 1, 6),
        ("weather.csv", "temp_max", 2922, 2, 3),
        ("ChoptankRiverFlow.txt", "", 4383, 1, 0),
    ],
)
def test_series(shared, name, target, rows, groups, extras):
    table = read_table(shared / "data" / name, ReadOptions(kind="series", target=target))
    assert table.target == (target or "Qdaily")
    assert (len(table.frame), table.frame["symbol"].nunique()) == (rows, groups)
    assert (len(table.extras), table.left_out) == (extras, {})
