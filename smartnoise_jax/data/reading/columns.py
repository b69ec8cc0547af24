"""A sheet's columns: the names that we know, and what each one's cells look like."""

import functools
import re
import unicodedata

import numpy as np
import pyarrow as pa

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.reading import numbers
from smartnoise_jax.data.reading.dates import spelling_of
from smartnoise_jax.data.reading.sheet import Cells, Sheet, distinct, option
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import listed, quoted

PRICES = ("open", "high", "low", "close")
BAR_FIELDS = (*PRICES, "adj_close", "volume")
_IDENTIFIER = re.compile(r"(?i)(id|code|station|site|store|item|sku|permno)$")
_TIME_NAME = re.compile(r"^date|(time|date|stamp)$")
# As a word of its own: `covid` and `sic_code` may change once, and are no key.
KEY = re.compile(r"(?i:(^|[_ .])(id|station|site|store|item|sku|location|city)|^code)$|[a-z]I[dD]$")

# Lower case, without accents, spaces and punctuation. Of two columns, the earlier name wins.
_NAMES = {
    "timestamp": "timestamp datetime date opentime time unix unixtimestamp unixtime epoch gmttime "
    "localtime tradedate tradingday observationdate day dt ds ts t period month year datum zeit "
    "uhrzeit fecha data дата время 日期 时间 日付 날짜",
    # CRSP's tickers change hands, and its PERMNO does not.
    "symbol": "symbol permno ticker tic sym tscode instrument pair stock asset name тикер 代码 "
    "股票代码 uniqueid seriesid ric isin",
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
SURE_DATES = ("typed", "text")
DATES_IF_FIRST = ("%Y%m%d", "Unix time")
_OHLCV = ["open", "high", "low", "close", "volume"]
# Files without a header, by the number of columns after the time. Kraken adds one, Binance six.
_HEADERLESS = {1: ["close"], 4: _OHLCV[:4], 5: _OHLCV}
_HEADERLESS_UNIX = _HEADERLESS | {
    6: [*_OHLCV, "trades"],
    11: [*_OHLCV, "close_time", "quote_volume", "trades", "taker_base", "taker_quote", ""],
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


def rank_of(name: str) -> int:
    """Lower for the surer of a role's names."""
    return _KNOWN.get(plain(name), ("", len(_KNOWN)))[1]


def same_name(name: str) -> str:
    """Equal for two spellings of a heading that the user would call the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Column:
    def __init__(self, name: str, cells: Cells, place: int) -> None:
        self.name, self.cells, self.place = name, cells, place
        self.key, self.role = plain(name), role_of(name)
        # Also if it is built like `date_local` or `end_time`.
        self.has_time_name = self.role == "timestamp" or bool(_TIME_NAME.search(self.key))
        self.is_filled = cells.null_count < len(cells)
        self.is_unnamed = bool(re.fullmatch(r"|index|unnamed\d+|indexlevel\d", self.key))
        self.is_identifier = bool(_IDENTIFIER.search(name))
        self.is_ticker = bool(place and re.fullmatch("[A-Z]{1,3}", name))  # such as T and DAY

    @functools.cached_property
    def is_numeric(self) -> bool:
        return numbers.is_numeric(self.cells)

    @functools.cached_property
    def values(self) -> np.ndarray:
        return self.head(len(self.cells))

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """The finite values."""
        return self.values if (known := np.isfinite(self.values)).all() else self.values[known]

    def head(self, rows: int = 100) -> np.ndarray:
        """The first cells as numbers, with whichever decimal mark reads the most."""
        values = numbers.parse_numbers(self.cells[:rows], ".")
        if not (wrong := np.isinf(values).sum()):
            return values
        with_commas = numbers.parse_numbers(self.cells[:rows], ",")
        return with_commas if np.isinf(with_commas).sum() < wrong else values

    @property
    def is_flag(self) -> bool:
        return self.is_numeric and bool(np.isin(self.numbers, (0, 1)).all())

    @functools.cached_property
    def spelling(self) -> str:
        """As `spelling_of`, but "" for a long counter, whose median may look like a year or day."""
        spelling = spelling_of(self.cells)
        if spelling in ("%Y", "spreadsheet day") and len(steps := np.unique(self.numbers)) >= 10:
            # One or two strays, such as 0 or 9999, are only bad dates.
            from_zero = steps[0] <= 60 and steps[2] <= 10 * np.median(np.diff(steps))
            if from_zero or (spelling == "%Y" and (steps[2] < 800 or steps[-3] > 2200)):
                return ""
        return spelling

    @functools.cached_property
    def labels(self) -> tuple[list[str], np.ndarray]:
        """The distinct names, "" first, and each row's place among them."""
        texts, codes = distinct(self.cells)
        texts = [
            unicodedata.normalize("NFC", text).strip().strip('\0"').lstrip("'") for text in texts
        ]
        places = {name: place for place, name in enumerate(dict.fromkeys(["", *texts]))}
        return list(places), np.array([places[name] for name in texts], np.int32)[codes]

    @property
    def is_whole(self) -> bool:
        return self.is_numeric and len(self.numbers) > 0 and np.mean(self.numbers % 1 == 0) >= 0.99

    def is_ordered(self, share: float = 0.8) -> bool:
        """Most moves go one way; the others may start a new group."""
        moves = np.diff(self.numbers)
        up, down = (moves > 0).sum(), (moves < 0).sum()
        return bool(max(up, down) >= max(share * (up + down), 1))


def count_distinct(*columns: Column, rows: int | None = None) -> int:
    """The combinations of their cells, among the first so many rows."""
    table = pa.table({str(own.place): own.cells[:rows] for own in columns}).unify_dictionaries()
    return len(table.group_by(table.column_names).aggregate([]))


class Columns(list[Column]):
    """All of one sheet's."""

    def __init__(self, sheet: Sheet) -> None:
        named = enumerate(zip(sheet.names, sheet.columns, strict=True))
        super().__init__(Column(name, cells, place) for place, (name, cells) in named)
        self._alike: dict[str, list[Column]] = {}
        for column in self:
            self._alike.setdefault(same_name(column.name), []).append(column)
        if self and (marked := re.fullmatch(r"#\s*(\w.*)", self[0].name)):  # as NumPy writes it
            self._alike.setdefault(same_name(marked[1]), self[:1])
        self.label = sheet.origin.label
        self.found = f"the columns of {self.label} are {listed([n for n in sheet.names if n])}"

    def find(self, name: str) -> Column | None:
        if not (alike := self._alike.get(same_name(name))):
            return None
        return self.only([own for own in alike if own.name == name] or alike, name)

    def named(self, name: str, key: str) -> Column:
        """The column that the user named with `data.KEY`."""
        if (column := self.find(name)) is None:
            raise InputError(f"data.{key} is {quoted(name)}, which is not a column; {self.found}.")
        return column

    def split(self, names: str) -> list[str]:
        """At commas, unless the whole is a heading."""
        parts = [] if not names else [names] if self.find(names) else names.split(",")
        return [name.strip() for name in parts]

    def several(self, names: str, key: str) -> list[Column]:
        """As `named`, for any number of names between commas."""
        return [self.named(name, key) for name in self.split(names)]

    def only(self, alike: list[Column], role: str) -> Column:
        if not all(other.cells.equals(alike[0].cells) for other in alike[1:]):
            raise InputError(
                f"{len(alike)} columns of {self.label} could be {quoted(role)} "
                f"({listed([own.name for own in alike])}); rename all but one, in the file or with "
                "--set=data.columns."
            )
        return alike[0]


def names_of(sheet: Sheet, options: ReadOptions) -> list[str]:
    """The user's names, the header's, or those of a known layout without a header."""
    width, label = len(sheet.columns), sheet.origin.label
    if len(options.columns) not in (0, width):
        raise InputError(f"data.columns has {len(options.columns)} names, and {label} has {width}.")
    if options.columns or sheet.names:
        return [name.strip() for name in options.columns or sheet.names]
    columns = [Column("", cells, place) for place, cells in enumerate(sheet.columns)]
    filled = {own.place: own for own in columns if own.is_filled}
    first, second, *_ = [own.spelling for own in list(filled.values())[:2]] + ["", ""]
    first = "" if options.date_format == "steps" else first
    times = ["date", "time"] if second == "clock" else ["timestamp"]
    layouts = _HEADERLESS_UNIX if first == "Unix time" else _HEADERLESS
    fields = layouts.get(len(filled) - len(times))
    if fields and first:
        known = dict(zip(filled, times + fields, strict=True))
        return [known.get(place, "") for place in range(width)]
    are_values = [own.is_numeric for own in filled.values()][first in SURE_DATES :]
    if options.kind == "series" and filled and first not in DATES_IF_FIRST and all(are_values):
        return [f"column {place + 1}" if place in filled else "" for place in range(width)]
    raise InputError(
        f"{label} has no header, and its {width} columns fit no known layout; name them all, as in "
        f"{option('columns', 'timestamp,close,volume')}."
    )
