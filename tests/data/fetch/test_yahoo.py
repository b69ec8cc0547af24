import pandas as pd
import pytest
import yfinance

from smartnoise_jax.data.fetch import retry
from smartnoise_jax.data.fetch.nasdaq import nasdaq_symbols
from smartnoise_jax.data.fetch.yahoo import fetch_yahoo
from smartnoise_jax.data.read import read_table
from smartnoise_jax.errors import InputError

WEEK = {"2024-03-07": 100, "2024-03-08": 102, "2024-03-11": 104}
DAY = 86_400
NASDAQ_LIST = """\
Security Name|Symbol|Market Category|Test Issue|Financial Status|Round Lot Size|ETF|NextShares
Nano Labs - Class A Ordinary Shares|NA|G|N|N|100|N|N
"Quoted Inc. - Class B Common Stock|QUO.B|G|N|N|100|N|N
Unit Rights Corp - Common Stock|UNT|G|N|N|100|N|N
Coal Partners - Common Units|COAL|G|N|N|100|N|N
Far plc - American Depositary Shares, each the right to receive two shares|FAR|G|N|N|100|N|N
Blank Corp - Warrant|BLNKW|G|N|N|100|N|N
Blank Corp - Units|BLNKU|G|N|N|100|N|N
Blank Corp Rights|BLNKR|G|N|N|100|N|N
Bank Corp - 6.25% Senior Notes due 2031|BANKL|G|N|N|100|N|N
Bank Corp - Depositary Shares, each 1/40 of a Series A Preferred Share|BANKP|G|N|N|100|N|N
Bank Corp - 7.5% Series B Cumulative Stock|BANKO|G|N|N|100|N|N
Index Trust|QQQ|G|N|N|100|Y|N
Test Stock|ZVZZT|G|Y|N|100|N|N
File Creation Time: 0313202411:00|||||||
"""


def stored(folder, ticker="A"):
    bars = pd.read_parquet(folder / f"{ticker}.parquet")
    return dict(zip(bars.timestamp.astype(str), bars.close, strict=True))


def test_the_reader_opens_the_store_and_adjusts_it(services, tmp_path):
    tickers = ["BRK-B", "NA", "ON", "SAP.DE", "TRUE", "^GSPC"]
    services.closes = dict.fromkeys(tickers, WEEK)
    report = fetch_yahoo("brk.b, NA,ON,SAP.DE,TRUE,^GSPC,on", tmp_path)
    assert report.fetched == tickers
    columns = "timestamp symbol open high low close volume adj_close"
    assert list(pd.read_parquet(tmp_path / "NA.parquet")) == columns.split()
    frame = read_table(tmp_path).frame
    assert list(frame.symbol.unique()) == tickers
    assert list(frame.timestamp) == list(pd.to_datetime(list(WEEK))) * 6
    assert list(frame.close) == [50, 51, 52] * 6


def test_a_rate_limit_is_not_taken_for_a_missing_ticker(services, tmp_path):
    services.closes = dict.fromkeys("ABD", WEEK)
    # yfinance itself asks twice, so three refusals need our own second attempt.
    services.troubles = {"/B": [(429, "Too Many Requests")] * 3, "/D": [(503, "<html>")] * 3}
    report = fetch_yahoo(list("ABCD"), tmp_path)
    assert (report.fetched, list(report.failed)) == (["A", "B", "D"], ["C"])
    assert sorted(path.stem for path in tmp_path.glob("*.parquet")) == ["A", "B", "D"]
    assert len(services.asked("/C")) <= 2
    assert yfinance.config.debug.hide_exceptions


def test_waits_grow_and_a_service_that_stays_busy_ends_the_run(services, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 2)
    monkeypatch.setattr("time.sleep", waits.append)
    services.troubles = {f"/{ticker}": [(429, "")] * 99 for ticker in "ABCDE"}
    report = fetch_yahoo(list("ABCDE"), tmp_path)
    assert waits == [2, 4, 8, 16, 32] * 3
    assert list(report.failed) == list("ABCDE")
    assert "not tried" in report.failed["D"] and not services.asked("/D")


def test_an_update_across_a_split_replaces_all_history(services, tmp_path):
    services.closes = {"A": WEEK}
    fetch_yahoo("A", tmp_path, start="2024-03-01", end="2024-03-12")
    services.closes = {"A": dict(zip([*WEEK, "2024-03-12"], [50, 51, 52, 53], strict=True))}
    fetch_yahoo("A", tmp_path, start="2024-03-12")
    assert list(stored(tmp_path).values()) == [50, 51, 52, 53]


def test_an_empty_last_bar_is_dropped_counted_and_asked_for_again(services, tmp_path):
    services.closes = {"A": WEEK | {"2024-03-12": None}}
    assert fetch_yahoo("A", tmp_path).left_out["no prices"] == 1
    assert stored(tmp_path) == WEEK
    services.closes["A"]["2024-03-12"] = 105
    fetch_yahoo("A", tmp_path)
    assert stored(tmp_path)["2024-03-12"] == 105


@pytest.mark.parametrize(
    ("zone", "hours_later", "last_day"),
    [
        ("America/New_York", 0, "2024-03-12"),
        ("America/New_York", 11, "2024-03-12"),  # already the 14th in UTC
        ("Asia/Tokyo", 0, "2024-03-13"),
    ],
)
def test_a_day_is_finished_at_the_markets_midnight(services, tmp_path, zone, hours_later, last_day):
    services.zone, services.now = zone, services.now + 3600 * hours_later
    services.closes = {"A": {"2024-03-12": 1, "2024-03-13": 2}}
    assert fetch_yahoo("A", tmp_path).left_out["unfinished"] == (last_day == "2024-03-12")
    assert max(stored(tmp_path)) == last_day
    assert fetch_yahoo("A", tmp_path).up_to_date == ["A"]
    services.now += DAY
    assert fetch_yahoo("A", tmp_path).fetched == ["A"]


def test_a_second_run_fetches_only_what_the_first_did_not(services, tmp_path):
    def interrupt(ticker, share):
        if ticker == "B":
            raise KeyboardInterrupt

    services.closes = dict.fromkeys("AB", WEEK)
    with pytest.raises(KeyboardInterrupt):
        fetch_yahoo("A,B", tmp_path, on_progress=interrupt)
    services.requests.clear()
    report = fetch_yahoo("A,B", tmp_path)
    assert (report.up_to_date, report.fetched, services.asked("/A")) == (["A"], ["B"], [])


@pytest.mark.parametrize("later", [{}, {"A": {}}, {"A": {"2024-03-12": 1}}])
def test_a_vanished_history_does_not_replace_the_stored_one(services, tmp_path, later):
    services.closes = {"A": {"2020-01-02": 7}}
    fetch_yahoo("A", tmp_path)
    services.closes, services.now = later, services.now + DAY
    assert list(fetch_yahoo("A", tmp_path).failed) == ["A"]
    assert stored(tmp_path) == {"2020-01-02": 7}


def test_a_name_that_is_no_ticker_is_never_sent(services, tmp_path):
    assert len(fetch_yahoo(["../A", "A?b=c", "BTC/USD"], tmp_path).failed) == 3
    assert not services.requests


def test_the_nasdaq_list_keeps_shares_and_retries_a_cut_download(services):
    services.nasdaq_list = NASDAQ_LIST.replace("\n", "\r\n")
    services.troubles = {".txt": [(200, NASDAQ_LIST[:200]), (503, "")]}
    assert nasdaq_symbols() == ["NA", "QUO-B", "UNT", "COAL", "FAR"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(NASDAQ_LIST[:200], "last line"), (NASDAQ_LIST.replace("ETF", "Fund"), "columns")],
)
def test_a_broken_nasdaq_list_is_refused(services, text, message):
    services.nasdaq_list = text
    with pytest.raises(InputError, match=message):
        nasdaq_symbols()


def test_pounds_among_pence_are_mended_and_a_crash_elsewhere_is_not(services, tmp_path):
    days = pd.bdate_range("2024-03-01", periods=8).astype(str)
    written = dict(zip(days, [2.0, 204, 200, 2.1, 208, 100, 104, 1.0], strict=True))
    services.closes = {"A.L": written, "A": written}
    report = fetch_yahoo("A.L,A", tmp_path)
    bars = pd.read_parquet(next(tmp_path.glob("A-L*")))
    assert list(bars.close) == [200, 204, 200, 210, 208, 100, 104, 100]
    assert "3 bars" in report.notes["A.L"] and stored(tmp_path) == written
    assert (bars.adj_close == bars.close / 2).all() and (bars.high / bars.close < 2).all()
