"""`smartnoise fetch`: downloads bars into a folder that `--data` reads."""

import collections
import sys

from absl import flags

from smartnoise_jax.errors import InputError
from smartnoise_jax.progress import progress_bar
from smartnoise_jax.wording import printable
lazy from smartnoise_jax.data.fetch.batch import FetchReport, OnProgress
lazy from smartnoise_jax.data.fetch.exchange import fetch_exchange
lazy from smartnoise_jax.data.fetch.nasdaq import nasdaq_symbols
lazy from smartnoise_jax.data.fetch.yahoo import fetch_yahoo

_EXIT_SOME_FAILED = 1


def define_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "source", "yahoo", "yahoo for daily bars; kraken or another ccxt id for minutes", values
    )
    flags.DEFINE_list("symbols", [], "tickers or pairs, such as AAPL,MSFT or BTC/USD", values)
    flags.DEFINE_bool("nasdaq", False, "every share that is listed on NASDAQ today", values)
    flags.DEFINE_string("start", "", "first date or UTC time, such as 2024-01-31T09:30", values)
    flags.DEFINE_string("end", "", "the date or time to stop before; by default, now", values)
    flags.DEFINE_string("out", "", "the folder to create or update; by default data/SOURCE", values)


def main(values: flags.FlagValues) -> None:
    source = values.source.lower()
    if values.nasdaq and source != "yahoo":
        raise InputError("--nasdaq goes with --source=yahoo only.")
    if not values.symbols and not values.nasdaq:
        raise InputError("fetch needs --symbols=A,B or --nasdaq.")
    out = values.out or f"data/{source}"
    with progress_bar() as show:
        try:
            report = _fetch(values, source, out, lambda name, share: show(printable(name), share))
        except ModuleNotFoundError as error:
            raise InputError(str(error)) from error
    for line in _account(report, out):
        print(printable(line))
    if report.failed:
        sys.exit(_EXIT_SOME_FAILED)


def _fetch(values: flags.FlagValues, source: str, out: str, show: OnProgress) -> FetchReport:
    settings = {"start": values.start, "end": values.end, "on_progress": show}
    if source != "yahoo":
        return fetch_exchange(source, values.symbols, out, **settings)
    listed = nasdaq_symbols() if values.nasdaq else []
    return fetch_yahoo([*values.symbols, *listed], out, **settings)


def _account(report: FetchReport, out: str) -> list[str]:
    failed_by_reason = collections.defaultdict(list)
    for symbol, reason in report.failed.items():
        failed_by_reason[reason].append(symbol)
    return [
        f"{out}: {len(report.fetched):,} fetched, {len(report.up_to_date):,} up to date, "
        f"{len(report.failed):,} failed.",
        *(f"Bars left out ({why}): {count:,}" for why, count in report.left_out.items() if count),
        *(f"Note, {symbol}: {note}" for symbol, note in report.notes.items()),
        *(f"Failed, {', '.join(symbols)}: {why}" for why, symbols in failed_by_reason.items()),
    ]
