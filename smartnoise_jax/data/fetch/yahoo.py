"""Daily bars from Yahoo Finance, through yfinance."""

import functools
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import yfinance
from yfinance.data import YfData
from yfinance.exceptions import YFDataException, YFRateLimitError

from smartnoise_jax.data.fetch import spans
from smartnoise_jax.data.fetch.batch import FetchReport, OnProgress, clean_symbols, update_each
from smartnoise_jax.data.fetch.retry import FetchError, Service, is_busy_status
from smartnoise_jax.data.fetch.store import BAR_COLUMNS, Coverage, DamagedError, Store, open_store
from smartnoise_jax.wording import counted

_DEFAULT_START = int(pd.Timestamp("1962-01-01").timestamp())
_TICKER = re.compile(r"[A-Z0-9^][A-Z0-9.=&_-]{0,39}")  # a ticker becomes part of a URL's path
_SHARE_CLASS = re.compile(r"\.([ABC])$")  # other endings, as in SAP.DE, name an exchange
_IN_CENTS = (".L", ".IL", ".JO", ".TA")  # London, Johannesburg and Tel Aviv
_MOST_ODD_BARS = 5
_LONGEST_CLOSURE = 7  # weekdays, as at the Chinese New Year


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
    try:
        stored = store.load(ticker)
    except DamagedError:
        stored = store.start_afresh(ticker, functools.partial(report.note, ticker))
    asked = stored.coverage.spans
    if start is None:
        start = asked[0][0] if asked else _DEFAULT_START
    start = start // spans.DAY * spans.DAY
    # No market's date is two days ahead of UTC.
    end = (spans.now() + 2 * spans.DAY if end is None else end) // spans.DAY * spans.DAY
    if asked:
        # Older stores count all that was asked for as fetched.
        covered = spans.without(asked, _holes(stored.bars, asked[-1][1]))
        if not spans.missing((start, min(end, _today(stored.coverage.zone))), covered):
            return False
        start, end = min(start, asked[0][0]), max(end, asked[-1][1])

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
    if ticker.endswith(_IN_CENTS):
        bars = _in_one_unit(bars, ticker, report)
    if asked:
        bars = _with_stored_days(bars, stored.bars, ticker, store, report)
    if holes := _holes(bars, end):
        report.note(ticker, spans.describe_holes(holes))
    if not has_prices[is_finished].iloc[-1]:
        # Yahoo fills in an empty last bar later, so that day stays to be fetched.
        end = int(bars["timestamp"].iloc[-1].timestamp()) + spans.DAY
    store.write(ticker, bars, Coverage(spans.without([(start, end)], holes), zone))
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


def _in_one_unit(bars: pd.DataFrame, ticker: str, report: FetchReport) -> pd.DataFrame:
    """Yahoo gives odd bars in pounds among pence. They get the unit of their neighbours."""
    prices = bars[["open", "high", "low", "close", "adj_close"]]
    logs = np.log10(prices.where(prices > 0)) / 2
    off = logs - logs.rolling(11, center=True, min_periods=3).quantile(0.5, "nearest")
    off = off.round().where((off - off.round()).abs() < 0.25, 0)
    if count := off.any(axis=1).sum():
        report.note(ticker, f"Mended {counted(count, 'bar')} with prices 100 times off.")
    return bars.assign(**prices / 100.0**off)


def _with_stored_days(
    bars: pd.DataFrame, stored: pd.DataFrame, ticker: str, store: Store, report: FetchReport
) -> pd.DataFrame:
    """The reply with the odd stored bar that it lacks. A reply that lacks more is refused.

    Yahoo cuts replies short, and a delisted or reused ticker can come back as a stub.
    """
    new, old = bars.set_index("timestamp"), stored.set_index("timestamp")
    again = new[~new.index.duplicated()].reindex(old.index)
    is_zeroed = (again <= 0) & (old > 0) & (old.columns != "volume")
    again = again.mask(is_zeroed)
    lost = old.index[(again.isna() & old.notna()).any(axis=1)]
    if lost.empty:
        return bars
    lack = f"Yahoo's reply lacks {len(lost):,} of the {len(old):,} stored bars"
    days = f"from {lost[0].date()} to {lost[-1].date()}"
    if len(lost) > min(_MOST_ODD_BARS, len(old) / 100) or new.index.max() < old.index.max():
        raise FetchError(
            f"{lack}, {days}, so the stored ones are kept; try later, or delete "
            f"{store.path(ticker)} to replace them."
        )
    # Splits and dividends since the last fetch have rescaled a bar as they have its neighbours.
    scale = (again / old).where(old > 0).bfill().ffill()
    scale["volume"] = 1 / scale["close"]
    report.note(ticker, f"{lack}, {days}; they are kept, on the new scale.")
    kept = (old * scale).loc[lost]
    return pd.concat([new.drop(lost, errors="ignore"), kept]).sort_index().reset_index()


def _holes(bars: pd.DataFrame, end: int) -> list[spans.Span]:
    """The pauses that no holiday explains. The one before the first bar ends with the listing."""
    pauses = spans.pauses(bars["timestamp"], spans.DAY, (0, end))[1:]
    weekdays = np.busday_count(*(pauses // spans.DAY).astype("datetime64[D]").T)
    is_hole = weekdays > _LONGEST_CLOSURE
    is_hole[-1] = weekdays[-1] > 1  # no later bar shows that the reply went on
    return list(map(tuple, pauses[is_hole].tolist()))


def _today(zone: str) -> int:
    """The market's present date, counted like a daily bar's timestamp."""
    local = pd.Timestamp(spans.now(), unit="s", tz=zone)
    return int(local.tz_localize(None).normalize().timestamp())


def _is_busy(error: BaseException) -> bool:
    # An outage's HTML page arrives as YFDataException or as a JSONDecodeError, whose class
    # depends on which HTTP and JSON packages are installed.
    is_html = isinstance(error, YFDataException) or type(error).__name__ == "JSONDecodeError"
    return is_html or isinstance(error, YFRateLimitError) or is_busy_status(error)
