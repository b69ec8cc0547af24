"""Keeps a store of one crypto exchange's minute bars up to date, through ccxt."""

import dataclasses
import difflib
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import ccxt
import pandas as pd

from smartnoise_jax.data.fetch import spans
from smartnoise_jax.data.fetch.batch import FetchReport, OnProgress, clean_symbols, update_each
from smartnoise_jax.data.fetch.candles import Page, candle_pages
from smartnoise_jax.data.fetch.kraken import kraken_pages
from smartnoise_jax.data.fetch.retry import FetchError, Service
from smartnoise_jax.data.fetch.spans import MINUTE, Span
from smartnoise_jax.data.fetch.store import Coverage, Store, open_store
from smartnoise_jax.errors import InputError

SECONDS_BETWEEN_SAVES = 30.0  # the most work that a kill can lose
_NOTABLE_SHORTFALL = 60 * MINUTE


def fetch_exchange(
    exchange: str | ccxt.Exchange,
    symbols: str | Iterable[str],
    out: str | Path,
    *,
    start: spans.Moment = None,
    end: spans.Moment = None,
    on_progress: OnProgress | None = None,
) -> FetchReport:
    """Stores the finished minute bars from `start` up to, and without, `end` in the folder `out`.

    `exchange` is a ccxt id such as "kraken", or a ccxt object. Only the minutes that the store
    lacks are fetched. `start` defaults to the stored start, or a day before `end`.
    """
    first, last = spans.parse_limits(start, end)
    symbols = clean_symbols(symbols, str)
    client = _create_client(exchange) if isinstance(exchange, str) else exchange
    if not client.has.get("fetchOHLCV") or "1m" not in (client.timeframes or ()):
        raise InputError(f"{client.id} offers no minute candles.")
    # The minute before the present one waits too, in case this clock runs ahead of the exchange's.
    finished = spans.now() - MINUTE
    last = (finished if last is None else min(last, finished)) // MINUTE * MINUTE
    service = Service(client.id, _is_busy)
    with open_store(out, client.id) as store:
        service.ask(client.load_markets)
        pairs = clean_symbols(symbols, lambda name: _unified_symbol(client, name))
        return update_each(pairs, _Updater(client, service, store, first, last), on_progress)


@dataclasses.dataclass(frozen=True)
class _Updater:
    client: ccxt.Exchange
    service: Service
    store: Store
    start: int | None
    end: int

    def __call__(self, symbol: str, report: FetchReport, show: Callable[[float], None]) -> bool:
        if symbol not in self.client.markets:
            similar = difflib.get_close_matches(symbol.upper(), self.client.markets, n=1, cutoff=0)
            hint = f"; the nearest is {similar[0]}" if similar else ""
            raise FetchError(f"{self.client.id} has no such pair{hint}.")
        stored = self.store.coverage(symbol).spans
        start = self.start
        if start is None:
            start = stored[0][0] if stored and stored[0][0] < self.end else self.end - spans.DAY
        start = start // MINUTE * MINUTE
        gaps = spans.missing((start, self.end), stored)
        for gap in gaps:
            self._fill(symbol, gap, report, lambda done: show((done - start) / (self.end - start)))
        self._check_extent(symbol, (start, self.end), report)
        return bool(gaps)

    def _fill(
        self, symbol: str, gap: Span, report: FetchReport, show_time: Callable[[int], None]
    ) -> None:
        pages = kraken_pages if self.client.id == "kraken" else candle_pages
        unsaved: list[Page] = []
        saved_at = time.monotonic()
        try:
            for bars, done in pages(self.client, self.service, symbol, gap):
                has_prices = bars["close"].notna()
                report.left_out["no prices"] += int((~has_prices).sum())
                unsaved.append((bars[has_prices], done))
                if time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                    self._save(symbol, gap[0], unsaved)
                    unsaved, saved_at = [], time.monotonic()
                show_time(done)
        finally:  # A failure or Ctrl-C keeps what has come.
            self._save(symbol, gap[0], unsaved)

    def _save(self, symbol: str, start: int, pages: list[Page]) -> None:
        if not pages:
            return
        bars = pd.concat([bars for bars, _ in pages])
        bars["timestamp"] = pd.to_datetime(bars["timestamp"], unit="s")
        stored = self.store.coverage(symbol).spans
        if stored:
            bars = pd.concat([self.store.read(symbol), bars])
        if len(bars):
            coverage = Coverage(spans.merged([*stored, (start, pages[-1][1])]))
            self.store.write(symbol, bars.drop_duplicates("timestamp", keep="last"), coverage)

    def _check_extent(self, symbol: str, wanted: Span, report: FetchReport) -> None:
        """Exchanges cut history short without an error, which must not pass in silence."""
        start, end = pd.to_datetime(wanted, unit="s")
        stamps = pd.Series(dtype="datetime64[us]")
        if self.store.path(symbol).exists():
            stamps = self.store.read(symbol)["timestamp"]
        stamps = stamps[stamps.between(start, end, "left")]
        if stamps.empty:
            raise FetchError(f"{self.client.id} has no finished bars from {start} to {end}.")
        if max(stamps.min() - start, end - stamps.max()).total_seconds() > _NOTABLE_SHORTFALL:
            report.notes[symbol] = f"there are bars only from {stamps.min()} to {stamps.max()}."


def _create_client(name: str) -> ccxt.Exchange:
    if name not in ccxt.exchanges:
        raise InputError(f"{name!r} is no exchange that ccxt knows, such as kraken or binance.")
    return getattr(ccxt, name)({"requests_trust_env": True})  # honour HTTPS_PROXY, as yfinance does


def _unified_symbol(client: ccxt.Exchange, name: str) -> str:
    """BTC/USD for btc/usd, and for the exchange's own names, such as XBTUSD."""
    for key in ("symbol", "id", "altname"):
        for symbol, market in client.markets.items():
            if name.upper() == str(market.get(key) or "").upper():
                return symbol
    return name


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, ccxt.NetworkError) or "EService:Throttled" in str(error)
