"""The shares that are listed on NASDAQ today."""

import csv
import re

import requests

from smartnoise_jax.data.fetch.retry import FetchError, Service, is_busy_status

_URL = "https://www.nasdaqtrader.com/dynamic/SymDir/nasdaqlisted.txt"
_TIMEOUT_SECONDS = 10
_COLUMNS = {"Symbol", "Security Name", "Test Issue", "ETF"}
# Only the name tells: "Acme - Units, each of one share and one right". A partnership's "Common
# Units" are its shares, and a depositary share is "the right to receive" some.
_NOT_A_SHARE = re.compile(
    r"\b(warrants?|(?<!common )units?|rights?(?! to receive)|notes?|bonds?|debentures?|etns?"
    r"|pref(erred|erence)?|pfd)\b|\d%|\b1/\d+th",
    re.IGNORECASE,
)


class _CutShortError(Exception):
    pass


def nasdaq_symbols() -> list[str]:
    """Yahoo's tickers for NASDAQ's common shares: no fund, warrant, note or preferred share.

    Delisted companies are absent, so their history is one of survivors.
    """
    service = Service("nasdaqtrader.com", _is_busy)
    listings = csv.DictReader(
        service.ask(_download_lines), delimiter="|", quoting=csv.QUOTE_NONE, restval=""
    )
    if not set(listings.fieldnames or ()) >= _COLUMNS:
        raise FetchError("the NASDAQ list has changed its columns; name the tickers instead.")
    return [listing["Symbol"].replace(".", "-") for listing in listings if _is_share(listing)]


def _download_lines() -> list[str]:
    reply = requests.get(_URL, timeout=_TIMEOUT_SECONDS)
    reply.raise_for_status()
    lines = reply.content.decode("utf-8-sig", errors="replace").strip().splitlines()
    if not lines or not lines[-1].startswith("File Creation Time"):
        raise _CutShortError("the list lacks its last line.")
    return lines[:-1]


def _is_share(listing: dict[str, str]) -> bool:
    # The company's own name comes first, and may hold any word.
    name = listing["Security Name"]
    kind = name.partition(" - ")[2] or name.partition(" ")[2]
    return listing["Test Issue"] != "Y" and listing["ETF"] != "Y" and not _NOT_A_SHARE.search(kind)


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, _CutShortError) or is_busy_status(error)
