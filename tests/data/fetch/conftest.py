"""Loopback stand-ins for Yahoo, NASDAQ and four exchanges, which the real clients talk to."""

import bisect
import http.server
import json
import socket
import threading
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd
import pytest

ccxt = pytest.importorskip("ccxt")
requests = pytest.importorskip("requests")
yfinance = pytest.importorskip("yfinance")

from smartnoise_jax.data.fetch import retry, spans  # noqa: E402


def seconds(moment):
    return int(pd.Timestamp(moment).timestamp())


class Services:
    """What the servers know. Tests change the fields, and read `requests`."""

    def __init__(self):
        self.now = seconds("2024-03-13 15:00:30")  # 11:00 in New York, after a clock change
        self.requests = []  # (path, query)
        self.troubles = {}  # end of a path -> (status, body) replies to send before the true one
        self.before_reply = lambda path: None
        self.closes = {}  # Yahoo ticker -> {date: close}
        self.zone = "America/New_York"
        self.nasdaq_list = ""
        self.trades = []  # Kraken's, in order: (nanoseconds, price, volume)
        self.repeats_cursor_trade = False
        self.candles = {}  # Coinbase's, HitBTC's and Gate's: Unix seconds -> close

    def asked(self, ending):
        return [query for path, query in self.requests if path.endswith(ending)]

    def reply(self, path, query):
        self.requests.append((path, query))
        self.before_reply(path)
        for ending, replies in self.troubles.items():
            if path.endswith(ending) and replies:
                return replies.pop(0)
        name = path.rpartition("/")[2]
        if "/chart/" in path:
            return self.chart(name, query)
        if path.startswith("/0/public/"):
            return 200, {"error": [], "result": getattr(self, f"kraken_{name.lower()}")(query)}
        if path.endswith("/public/candles/BTCUSD"):
            return self.hitbtc_candles(query)
        if name == "candlesticks":
            return self.gate_candles(query)
        if name == "candles":
            start, end = seconds(query["start"]), seconds(query["end"])
            rows = [[t, c, c, c, c, 1] for t, c in self.candles.items() if start <= t <= end]
            return 200, rows[::-1]
        return 200, {
            "getcrumb": "crumb",
            "quote": {"quoteResponse": {"result": [], "error": None}},
            "nasdaqlisted.txt": self.nasdaq_list,
            "currencies": [],
            "products": [{"id": "BTC-USD", "status": "online"}],
        }.get(name, "")

    def chart(self, ticker, query):
        if ticker not in self.closes:
            error = {"code": "Not Found", "description": "No data found"}
            return 404, {"chart": {"result": None, "error": error}}
        start, end = int(query.get("period1", 0)), int(query.get("period2", 2**40))
        opens = {
            seconds(pd.Timestamp(f"{day} 09:30", tz=self.zone)): close
            for day, close in self.closes[ticker].items()
        }
        stamps = [stamp for stamp in opens if start <= stamp < end]
        closes = [opens[stamp] for stamp in stamps]
        quote = dict.fromkeys(["open", "high", "low", "close"], closes)
        result = {
            "meta": {
                "currency": "USD",
                "instrumentType": "EQUITY",
                "exchangeTimezoneName": self.zone,
                "validRanges": ["1d", "max"],
            },
            "timestamp": stamps,
            "indicators": {
                "quote": [quote | {"volume": [1000] * len(stamps)} if stamps else {}],
                "adjclose": [{"adjclose": [close and close / 2 for close in closes]}],
            },
        }
        return 200, {"chart": {"result": [result], "error": None}}

    def hitbtc_candles(self, query):
        """The newest page of the span asked for, newest first."""
        start, end = seconds(query["from"]), int(query.get("till", 2**60)) / 1000
        rows = [
            dict.fromkeys(["open", "close", "min", "max", "volume"], str(close))
            | {"timestamp": ccxt.Exchange.iso8601(stamp * 1000)}
            for stamp, close in self.candles.items()
            if start <= stamp <= end
        ]
        return 200, rows[::-1][: int(query["limit"])]

    def gate_candles(self, query):
        start, end = int(query["from"]), int(query["to"])
        if start < self.now - 10_000 * 60:
            return 400, {"label": "INVALID_PARAM_VALUE", "message": "Candlestick too long ago."}
        return 200, [[t, 1, c, c, c, c, 1] for t, c in self.candles.items() if start <= t <= end]

    def kraken_assets(self, query):
        names = {"XXBT": "XBT", "ZUSD": "USD"}
        return {key: {"altname": name, "decimals": 8} for key, name in names.items()}

    def kraken_assetpairs(self, query):
        pair = {"altname": "XBTUSD", "base": "XXBT", "quote": "ZUSD", "status": "online"}
        return {"XXBTZUSD": pair | {"pair_decimals": 1, "lot_decimals": 8}}

    def kraken_ohlc(self, query):
        present = self.now // 60 * 60
        bars = self.true_bars()
        rows = [
            [minute, *map(str, [*bar[:4], 0, bar[4]]), 1]
            for minute in range(present - 719 * 60, present + 1, 60)
            for bar in [bars.get(minute, [1, 1, 1, 1, 0])]
        ]
        return {"XXBTZUSD": rows, "last": present - 60}

    def kraken_trades(self, query):
        since = int(query["since"])
        first = bisect.bisect_left(self.trades, (since + (not self.repeats_cursor_trade),))
        page = self.trades[first : first + 1000]
        rows = [
            [str(price), str(volume), stamp / 1e9, "b", "m", "", first + number]
            for number, (stamp, price, volume) in enumerate(page)
        ]
        return {"XXBTZUSD": rows, "last": str(page[-1][0] if page else since)}

    def true_bars(self):
        bars = {}
        for stamp, price, volume in self.trades:
            minute = stamp // 10**9 // 60 * 60
            first, high, low, _, total = bars.get(minute, [price, price, price, price, 0])
            bars[minute] = [first, max(high, price), min(low, price), price, total + volume]
        return bars


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body = self.server.services.reply(unquote(url.path), dict(parse_qsl(url.query)))
        if status:  # else hang up without a word
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def services(monkeypatch, tmp_path_factory):
    """Sends every request of every client to a loopback server, and skips all waiting."""
    assert not yfinance._http.HAS_CURL_CFFI, "libcurl would not be redirected"
    send = requests.adapters.HTTPAdapter.send

    def send_to_loopback(adapter, request, **settings):
        request.url = f"http://127.0.0.1:{state.port}{request.path_url}"
        return send(adapter, request, **settings | {"proxies": {}})

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.services = state = Services()
        state.port = server.server_port
        monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_to_loopback)
        monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0)
        monkeypatch.setattr(spans, "now", lambda: state.now)
        monkeypatch.setattr(ccxt.Exchange, "throttle", lambda *arguments: None)
        yfinance.set_tz_cache_location(str(tmp_path_factory.mktemp("yfinance")))
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield state
        server.shutdown()


@pytest.fixture
def no_network(services):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nothing else can listen there
        services.port = closed.getsockname()[1]
        yield
