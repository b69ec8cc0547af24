"""Keeps a store of one crypto exchange's minute bars up to date, through ccxt."""

import dataclasses
import difflib
import functools
from collections.abc import Callable, Iterable
from pathlib import Path

import ccxt
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from smartnoise_jax.data.fetch import spans
from smartnoise_jax.data.fetch.batch import FetchReport, OnProgress, clean_symbols, update_each
from smartnoise_jax.data.fetch.candles import Page, candle_pages
from smartnoise_jax.data.fetch.kraken import kraken_pages
from smartnoise_jax.data.fetch.retry import FetchError, Service
from smartnoise_jax.data.fetch.spans import MINUTE, Span
from smartnoise_jax.data.fetch.store import Coverage, DamagedError, Store, Stored, open_store
from smartnoise_jax.errors import InputError
from smartnoise_jax.interrupts import saving

SECONDS_BETWEEN_SAVES = 30.0  # the most work that a kill can lose
_NOTABLE_SHORTFALL = 60 * MINUTE
_NEIGHBOURS = 10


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
        try:
            stored = self.store.load(symbol)
        except DamagedError as error:
            if self.start is None:
                raise FetchError(f"{error} Or give a start, to fetch it afresh.") from error
            stored = self.store.start_afresh(symbol, functools.partial(report.note, symbol))
        asked, start = stored.coverage.spans, self.start
        if start is None:
            start = asked[0][0] if asked and asked[0][0] < self.end else self.end - spans.DAY
        wanted = (start // MINUTE * MINUTE, self.end)
        gaps = spans.missing(wanted, _covered(stored))

        def show_time(done: int) -> None:
            show((done - wanted[0]) / (wanted[1] - wanted[0]))

        stored = self._fill(symbol, stored, gaps, report, show_time)
        self._name_holes(symbol, stored, wanted, report)
        return bool(gaps)

    def _fill(
        self,
        symbol: str,
        stored: Stored,
        gaps: list[Span],
        report: FetchReport,
        show_time: Callable[[int], None],
    ) -> Stored:
        pages = kraken_pages if self.client.id == "kraken" else candle_pages
        unsaved: list[Page] = []

        def save() -> None:
            nonlocal stored
            come = list(unsaved)  # at a signal, fetching goes on while this saves
            stored = self._save(symbol, stored, come)
            del unsaved[: len(come)]

        # A failure or Ctrl-C keeps what has come.
        with saving(save, SECONDS_BETWEEN_SAVES) as save_if_due:
            for gap in gaps:
                for bars, span in pages(self.client, self.service, symbol, gap):
                    has_prices = bars["close"].notna()
                    report.left_out["no prices"] += int((~has_prices).sum())
                    unsaved.append((bars[has_prices], span))
                    save_if_due()
                    show_time(span[1])
        return stored

    def _save(self, symbol: str, stored: Stored, pages: list[Page]) -> Stored:
        """Adds the pages. A stored bar is never changed."""
        if not pages:
            return stored
        new = pd.concat([bars for bars, _ in pages]).drop_duplicates("timestamp", keep="last")
        new["timestamp"] = pd.to_datetime(new["timestamp"], unit="s")
        bars = pd.concat([stored.bars, new]).drop_duplicates("timestamp").sort_values("timestamp")
        answered = spans.merged([*stored.coverage.spans, *(span for _, span in pages)])
        stored = Stored(bars, Coverage(answered))
        if len(bars):
            self.store.write(symbol, bars, Coverage(_covered(stored)))
        return stored

    def _name_holes(self, symbol: str, stored: Stored, wanted: Span, report: FetchReport) -> None:
        """Exchanges cut history short without an error, which must not pass in silence."""
        start, end = pd.to_datetime(wanted, unit="s")
        stamps = stored.bars["timestamp"]
        stamps = stamps[stamps.between(start, end, "left")]
        if stamps.empty:
            raise FetchError(f"{self.client.id} has no finished bars from {start} to {end}.")
        holes = [
            hole
            for hole in spans.missing(wanted, _covered(stored))
            # Few pairs trade in the very first and last minute.
            if hole[1] - hole[0] > _NOTABLE_SHORTFALL or not set(hole) & set(wanted)
        ]
        if holes:
            report.note(symbol, spans.describe_holes(holes))
        if set(wanted) & {edge for hole in holes for edge in hole}:
            report.note(symbol, f"There are bars only from {stamps.min()} to {stamps.max()}.")


def _covered(stored: Stored) -> tuple[Span, ...]:
    """The spans fetched, less every pause that is far too long for this pair.

    A reply may lack its middle, and older stores count all that was asked for as fetched.
    """
    fetched = stored.coverage.spans
    if stored.bars.empty or not fetched:
        return ()
    pauses = spans.pauses(stored.bars["timestamp"], MINUTE, (fetched[0][0], fetched[-1][1]))
    lengths = pauses[:, 1] - pauses[:, 0]
    usual = np.quantile(lengths, 0.95, method="lower")
    suspects = np.flatnonzero(lengths > 10 * (usual + MINUTE))
    # A pair that is busy now may have been quiet for months, so its neighbours count too.
    around = sliding_window_view(np.pad(lengths, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1)
    nearby = np.quantile(around[suspects], 0.75, axis=1, method="lower")
    holes = suspects[lengths[suspects] > 10 * (nearby + MINUTE)]
    return spans.without(fetched, list(map(tuple, pauses[holes].tolist())))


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
