"""Pairs an index with its future, where a table holds both, as Bao, Yue and Rao's does."""

import re

import pandas as pd

from smartnoise_jax.data.table import Table


def set_futures_aside(table: Table) -> tuple[Table, pd.Series | None]:
    """The table without its futures, and their closes by the index's symbol and timestamp.

    A future is a symbol that is named like another one, plus the word "future" or "futures".
    """
    frame = table.frame
    by_name = {symbol.lower(): symbol for symbol in frame["symbol"].cat.categories}
    index_of = {
        symbol: by_name[plain]
        for name, symbol in by_name.items()
        if (plain := re.sub(r"[ _]futures?\b", "", name)) != name and plain in by_name
    }
    if not index_of:
        return table, None
    is_future = frame["symbol"].isin(list(index_of))
    futures = frame[is_future]
    keys = [futures["symbol"].astype(str).map(index_of), futures["timestamp"]]
    return table.where(~is_future.to_numpy()), futures.set_index(keys)["close"]
