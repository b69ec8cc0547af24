"""Minute bars from the candles of any ccxt exchange."""

import functools
from collections.abc import Iterator

import ccxt
import pandas as pd

from smartnoise_jax.data.fetch.retry import Service
from smartnoise_jax.data.fetch.spans import MINUTE, Span
from smartnoise_jax.data.fetch.store import BAR_COLUMNS

_SAFE_PAGE_SIZE = 100

# Finished bars, stamped in Unix seconds, and the time before which no other bar is to come.
Page = tuple[pd.DataFrame, int]


def candle_pages(
    exchange: ccxt.Exchange, service: Service, symbol: str, span: Span
) -> Iterator[Page]:
    cursor, end = span
    size = exchange.feature_value(symbol, "fetchOHLCV", "limit") or _SAFE_PAGE_SIZE
    while cursor < end:
        request = functools.partial(exchange.fetch_ohlcv, symbol, "1m", cursor * 1000, size)
        bars = as_bars(service.ask(request))
        bars = bars[bars["timestamp"] >= cursor]
        if bars.empty:
            # Many exchanges answer for a fixed stretch, which an outage or a later listing leaves
            # empty. It counts as done only when a later bar shows that the exchange is past it.
            cursor += size * MINUTE
        else:
            cursor = min(int(bars["timestamp"].max()) + MINUTE, end)
            yield bars[bars["timestamp"] < end], cursor


def as_bars(candles: list[list[float]]) -> pd.DataFrame:
    bars = pd.DataFrame([candle[:6] for candle in candles], columns=BAR_COLUMNS, dtype=float)
    return bars.assign(timestamp=bars["timestamp"].astype("int64") // 1000)
