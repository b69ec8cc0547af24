"""The column names that we know."""

import functools
import re
import unicodedata

PRICES = ("open", "high", "low", "close")
BAR_FIELDS = (*PRICES, "adj_close", "volume")
IDENTIFIER = re.compile(r"(?i)(id|code|station|site|store|item|sku|permno)$")
# As a word of its own: `covid` and `sic_code` may change once, and are no key.
KEY = re.compile(r"(?i:(^|[_ .])(id|station|site|store|item|sku|location|city)|^code)$|[a-z]I[dD]$")

# Lower case, without accents, spaces and punctuation. Of two columns, the earlier name wins.
_NAMES = {
    "timestamp": "timestamp datetime date opentime time unix unixtimestamp unixtime epoch gmttime "
    "localtime tradedate tradingday observationdate day dt ds ts t period month year datum zeit "
    "uhrzeit fecha data дата время 日期 时间 日付 날짜",
    "symbol": "symbol ticker tic sym tscode instrument pair stock asset name тикер 代码 股票代码 "
    "uniqueid seriesid permno ric isin",
    "open": "open openprice openingprice opening priceopen pxopen o eroffnung eroffnungskurs "
    "erster ouverture ouv apertura abertura otwarcie откр открытие 开盘 开盘价 始値 시가 "
    "openprc midopen openmid bidopen openbid",
    "high": "high highprice pricehigh pxhigh highest h hoch hochstkurs plushaut maximo maxima "
    "massimo najwyzszy max макс максимум 最高 最高价 高値 고가 askhi "
    "midhigh highmid bidhigh highbid",
    "low": "low lowprice pricelow pxlow lowest l tief tiefstkurs plusbas minimo minima najnizszy "
    "min мин минимум 最低 最低价 安値 저가 bidlo "
    "midlow lowmid bidlow lowbid",
    "close": "close closeprice closingprice closing closelast priceclose pxlast c last lastprice "
    "settle settlement price schluss schlusskurs zuletzt kurs cloture dernier cierre ultimo "
    "fechamento chiusura zamkniecie закрытие цена 收盘 收盘价 終値 종가 prc midclose closemid "
    "bidclose closebid mid bid",
    "adj_close": "adjclose adjustedclose closeadj adjcloseprice closeadjusted adjusted cfacpr",
    "volume": "volume vol basevolume volumefrom totalvolume tradedvolume sharestraded pxvolume v "
    "volumen stucke volumi wolumen объем 成交量 出来高 거래량 realvolume tickvol tickvolume "
    "noofshares totaltradedquantity tottrdqty tradedquantity quantity qty",
}


@functools.lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """`Close/Last`, `<CLOSE>`, `4. close` and `Close (USD)` without their decoration."""
    bare = re.sub(r"^\d+[a-z]?\. |(?<=.)[(\[].*[)\]]", "", name.strip().casefold())
    # A percentage is never the price or the volume itself.
    letters = "".join(c for c in unicodedata.normalize("NFKD", bare) if c.isalnum())
    return f"{letters}%" if "%" in name else letters


_KNOWN = {
    plain(name): (role, rank)
    for role, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}


def role_of(name: str) -> str:
    """What a column of this name holds, or "" if we do not know."""
    return _KNOWN.get(plain(name), ("", 0))[0]


def is_time_name(name: str) -> bool:
    """Whether a heading names the time, or is built like `date_local` or `end_time`."""
    return role_of(name) == "timestamp" or bool(re.search(r"^date|(time|date|stamp)$", plain(name)))


def rank_of(name: str) -> int:
    """Lower for the surer of a role's names."""
    return _KNOWN.get(plain(name), ("", len(_KNOWN)))[1]


def same_name(name: str) -> str:
    """Equal for two spellings of a heading that the user would call the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
