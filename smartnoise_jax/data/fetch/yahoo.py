"""Daily bars from Yahoo Finance, through yfinance."""

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import yfinance
from yfinance.data import YfData
from yfinance.exceptions import YFDataException, YFRateLimitError

from smartnoise_jax.data.fetch import spans
from smartnoise_jax.data.fetch.batch import FetchReport, OnProgress, clean_symbols, update_each
from smartnoise_jax.data.fetch.retry import FetchError, Service, is_busy_status
from smartnoise_jax.data.fetch.store import BAR_COLUMNS, Coverage, Store, open_store

_DEFAULT_START = int(pd.Timestamp("1962-01-01").timestamp())
_TICKER = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]{0,39}")  # a ticker becomes part of a URL's path
_SHARE_CLASS = re.compile(r"\.([ABC])$")  # other endings, as in SAP.DE, name an exchange
_TOLERATED_LATER_START = pd.Timedelta(days=30)


def fetch_yahoo(
    symbols: str | Iterable[str],
    out: str | Path,
    *,
    start: spans.Moment = None,
    end: spans.Moment = None,
    on_progress: OnProgress | None = None,
) -> FetchReport:
    """Stores the finished daily bars from `start` up to, and without, `end` in the folder `out`.

    A ticker that lacks any of these days is fetched whole again, over its stored days too, since
    every split and dividend rescales its history. `start` defaults to the stored start, or 1962.
    """
    first, last = spans.parse_limits(start, end)
    tickers = clean_symbols(symbols, lambda name: _SHARE_CLASS.sub(r"-\1", name.upper()))
    yahoo = Service("Yahoo Finance", _is_busy)
    with open_store(out, "yahoo") as store:

        def update(ticker: str, report: FetchReport, _: Callable[[float], None]) -> bool:
            return _update(ticker, first, last, yahoo, store, report)

        return update_each(tickers, update, on_progress)


def _update(
    ticker: str,
    start: int | None,
    end: int | None,
    yahoo: Service,
    store: Store,
    report: FetchReport,
) -> bool:
    if not _TICKER.fullmatch(ticker):
        raise FetchError("this is not a Yahoo ticker; pairs such as BTC/USD need an exchange.")
    stored = store.coverage(ticker)
    if start is None:
        start = stored.spans[0][0] if stored.spans else _DEFAULT_START
    start = start // spans.DAY * spans.DAY
    # No market's date is two days ahead of UTC.
    end = (spans.now() + 2 * spans.DAY if end is None else end) // spans.DAY * spans.DAY
    if stored.spans:
        if not spans.missing((start, min(end, _today(stored.zone))), stored.spans):
            return False
        start, end = min(start, stored.spans[0][0]), max(end, stored.spans[-1][1])

    history = yahoo.ask(functools.partial(_download, ticker, start, end))
    if history.empty:
        raise FetchError("Yahoo has no prices for these dates.")
    zone = str(history.index.tz)
    end = min(end, _today(zone))
    bars = history.rename(columns=lambda name: name.lower().replace(" ", "_"))
    bars = bars.assign(timestamp=history.index.tz_localize(None).normalize())
    is_finished = bars["timestamp"] < pd.Timestamp(end, unit="s")
    has_prices = bars["close"].notna()
    bars = bars.loc[is_finished & has_prices, [*BAR_COLUMNS, "adj_close"]]
    if bars.empty:
        raise FetchError("Yahoo has no finished bar with prices for these dates.")
    if stored.spans:
        _refuse_lost_history(bars, store, ticker)
    if not has_prices[is_finished].iloc[-1]:
        # Yahoo fills in an empty last bar later, so that day stays to be fetched.
        end = int(bars["timestamp"].iloc[-1].timestamp()) + spans.DAY
    store.write(ticker, bars, Coverage(((start, end),), zone))
    report.left_out.update(
        {
            "unfinished": int((~is_finished).sum()),
            "no prices": int((is_finished & ~has_prices).sum()),
        }
    )
    return True


def _download(ticker: str, start: int, end: int) -> pd.DataFrame:
    # yfinance caches error replies too, so a second attempt would send nothing.
    YfData.cache_get.cache_clear()
    # By default a rate limit and an unknown ticker both look like an empty frame.
    was_hiding = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False
    try:
        return yfinance.Ticker(ticker).history(
            start=str(pd.Timestamp(start, unit="s").date()),
            end=str(pd.Timestamp(end, unit="s").date()),
            auto_adjust=False,
            actions=False,
            keepna=True,
        )
    finally:
        yfinance.config.debug.hide_exceptions = was_hiding


def _refuse_lost_history(bars: pd.DataFrame, store: Store, ticker: str) -> None:
    """A delisted or reused ticker can come back as a stub, and the old bars are then unique."""
    first = bars["timestamp"].min()
    if first > store.read(ticker)["timestamp"].min() + _TOLERATED_LATER_START:
        raise FetchError(
            f"Yahoo's history now starts only on {first.date()}, so the stored one is kept; "
            f"delete {store.path(ticker)} to replace it."
        )


def _today(zone: str) -> int:
    """The market's present date, counted like a daily bar's timestamp."""
    local = pd.Timestamp(spans.now(), unit="s", tz=zone)
    return int(local.tz_localize(None).normalize().timestamp())


def _is_busy(error: BaseException) -> bool:
    # An outage's HTML page arrives as YFDataException or as a JSONDecodeError, whose class
    # depends on which HTTP and JSON packages are installed.
    is_html = isinstance(error, YFDataException) or type(error).__name__ == "JSONDecodeError"
    return is_html or isinstance(error, YFRateLimitError) or is_busy_status(error)
