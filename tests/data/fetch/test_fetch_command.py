import sys

import pytest

from smartnoise_jax.cli.main import main
from smartnoise_jax.data.fetch import retry
from smartnoise_jax.data.read import read_table


@pytest.fixture
def fetch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            main(["fetch", *arguments])
        except SystemExit as stop:
            return stop.code, "".join(capsys.readouterr())
        return 0, "".join(capsys.readouterr())

    return run


def test_the_nasdaq_list_with_a_failure(services, fetch):
    services.nasdaq_list = (
        "Symbol|Security Name|Test Issue|ETF\nNA|N - Stock|N|N\nGONE|G - Stock|N|N\n"
        "File Creation Time: 0"
    )
    services.closes = {"NA": {"2024-03-11": 1, "2024-03-12": 2, "2024-03-13": 3}}
    status, output = fetch("--nasdaq")
    assert status == 1
    assert "1 fetched, 0 up to date, 1 failed" in output
    assert "(unfinished): 1" in output and "Failed, GONE" in output
    assert list(read_table("data/yahoo").frame.symbol) == ["NA", "NA"]


def test_kraken_with_a_progress_bar_and_names_that_stay_text(services, fetch, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    services.trades = [((services.now - 600) * 10**9, 100, 1)]
    assert fetch("--source=kraken", "--symbols=BTC/USD", "--out=coins")[0] == 0
    status, output = fetch("--source=kraken", "--symbols=[/red]\a", "--out=coins")
    assert status == 1
    assert "100%" in output and "Failed, [/red]\\x07" in output and "\a" not in output


@pytest.mark.parametrize("arguments", ["--symbols=A,B", "--nasdaq", "--source=kraken --symbols=A"])
def test_no_network_is_said_without_waiting(no_network, fetch, monkeypatch, arguments):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 2)
    monkeypatch.setattr("time.sleep", lambda seconds: pytest.fail("waited"))
    status, output = fetch(*arguments.split())
    assert status == 2 and "cannot reach" in output


def test_without_the_extra_it_says_how_to_install_it(fetch, monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith("smartnoise_jax") and "fetch" in name
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "yfinance", None)
    status, output = fetch("--symbols=A")
    assert status == 2 and "pip install '.[fetch]'" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs --symbols"),
        ("--symbols=,", "at least one symbol"),
        ("--nasdaq --source=kraken", "yahoo only"),
        ("--symbols=A --source=Exchange", "no exchange"),
        ("--symbols=A --start=03/04/2024", "is not like"),
        ("--symbols=A --start=2099-01-01", "not in the past"),
        ("--symbols=A --start=2024-01-01 --end=2024-01-01", "before the end"),
    ],
)
def test_bad_flags_are_refused_before_any_request(services, fetch, tmp_path, arguments, message):
    status, output = fetch(*arguments.split())
    assert status == 2 and message in output
    assert not services.requests and not list(tmp_path.iterdir())
