"""Layouts, containers and the rules for rows, each against a known answer."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.reading import files
from smartnoise_jax.errors import InputError

HEADER = "date,open,high,low,close,volume\n"
ROWS = "2024-01-15,10.5,12.5,9.5,11.5,100\n2024-01-16,11.5,13.5,10.5,12.5,200\n"
BARS = [[10.5, 12.5, 9.5, 11.5, 100], [11.5, 13.5, 10.5, 12.5, 200]]


@pytest.fixture
def read(tmp_path):
    def run(content, name="a.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return run


def numbers(table):
    return table.frame.iloc[:, 2:].to_numpy().tolist()


def closes(table):
    return table.frame.groupby("symbol")["close"].agg(list).to_dict()


def times(table):
    return table.frame["timestamp"].dt.strftime("%m-%d %H:%M").tolist()


def walk(rows):
    close = np.arange(rows) + 10.5
    dates = pd.date_range("2000-01-01", periods=rows)
    return pd.DataFrame({"date": dates, "high": close + 1, "low": close - 1, "close": close})


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        f"My prices\n\nExported,2024-02-01\nRows,2\n\n{HEADER}{ROWS}\nSource: a bank, 2024\n",
        f"sep=,\n{HEADER},USD,USD,USD,USD,shares\n{ROWS}Total,22,26,20,24,300\n,,,,,\n",
        f"From,2024-01-15,Rows,2\nTo,2024-01-16,Page,1\n{HEADER}{ROWS}",
        f",Prices,,,,Trade\n{HEADER}{ROWS}",
        f"{HEADER}{ROWS}{HEADER}{ROWS}",
        f"```csv\n{HEADER}{ROWS}```\n",
        (HEADER + ROWS).replace("\n", "\r"),
        (HEADER + ROWS).replace(",", " "),
        (HEADER + ROWS).replace(",", " | "),
        (HEADER + ROWS).replace(",", "\t").encode("utf-16"),
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        "date,1. open,2. high,3. low,4. close,5. volume\n" + ROWS,
        "Date,Open (€),High (€),Low (€),Close (€),Volume\n".encode("cp1252") + ROWS.encode(),
        "日期,开盘,最高,最低,收盘,成交量\n" + ROWS,
        ",Open,High,Low,Close,Volume\n" + ROWS,
        "t,o,h,l,c,v\n" + ROWS,
        "T,O,H,L,C,V\n" + ROWS,
        "Date,AAPL.Open,AAPL.High,AAPL.Low,AAPL.Close,AAPL.Volume\n" + ROWS,
        "Datum;Eröffnung;Hoch;Tief;Schluss;Volumen\n".encode("cp1252")
        + ROWS.replace(",", ";").replace(".", ",").encode(),
        "date,open,high,low,close,Volume USDT,Volume BTC\n"
        + ROWS.replace(",100", ",7,100").replace(",200", ",7,200"),
        "<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<TICKVOL>,<VOL>\n" + ROWS.replace("\n", ",0\n"),
    ],
)
def test_layouts(read, content):
    table = read(content)
    assert numbers(table) == BARS
    assert times(table) == ["01-15 00:00", "01-16 00:00"]


@pytest.mark.parametrize(
    "content",
    [
        "Date,C,LOW\n2024-01-15,1,3\n2024-01-16,2,4\n",
        "date,close_C,close_LOW\n2024-01-15,1,3\n2024-01-16,2,4\n",
        "Ticker,C,C,LOW,LOW\nPrice,Open,Close,Open,Close\nDate,,,,\n"
        "2024-01-15,9,1,9,3\n2024-01-16,9,2,9,4\n",
        ",Close,,Open,\n,C,LOW,C,LOW\n2024-01-15,1,3,9,9\n2024-01-16,2,4,9,9\n",
        "date,issuer,close\n2024-01-15,C,1\n2024-01-15,LOW,3\n2024-01-16,C,2\n2024-01-16,LOW,4\n",
        "date,ticker,close\n2024-01-15,C,1\n2024-01-15,LOW,3\n2024-01-16,C,2\n2024-01-16,LOW ,4\n",
    ],
)
def test_panels(read, content):
    assert closes(read(content)) == {"C": [1, 2], "LOW": [3, 4]}


def test_tickers_that_look_like_other_things(read):
    table = read("Date,T,SYM,7203,600519\n2024-01-15,1700,2.0,3,4\n2024-01-16,1700,2.0,3,4\n")
    assert closes(table) == {"T": [1700, 1700], "SYM": [2, 2], "7203": [3, 3], "600519": [4, 4]}
    assert list(closes(read("date,symbol,close\n2024-01-15,0700,1\n"))) == ["0700"]


def test_a_slip_in_a_symbol_is_mended_but_two_tickers_stay_apart(read):
    rows = "date,symbol,close\n2024-01-15,BCPC,1\n2024-01-16,BCPC,2\n"
    assert closes(read(rows + "2024-01-17,BCpC,3\n")) == {"BCPC": [1, 2, 3]}
    assert closes(read(rows + "2024-01-16,BCpC,3\n")) == {"BCPC": [1, 2], "BCpC": [3]}


def test_frames_are_read_and_left_alone(tmp_path):
    index = pd.date_range("2024-01-15", periods=2, tz="Asia/Tokyo", name="Date")
    labels = pd.MultiIndex.from_product([["Adj Close", "Close"], ["NA", "ON"]])
    wide = pd.DataFrame([[1.0, 3, 2, 6], [2, 4, 4, 8]], index, labels)
    before = wide.copy()
    wide.to_parquet(tmp_path / "a.parquet")
    wide.tz_localize(None).to_excel(tmp_path / "a.xlsx")
    long = wide.stack(level=1).rename_axis(["Date", "Ticker"])
    for source in (wide, wide.reset_index(), long, tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        table = read_table(source)
        assert closes(table) == {"NA": [1, 2], "ON": [3, 4]}
        assert times(table) == ["01-15 00:00", "01-16 00:00"] * 2
        assert table.frame.dtypes.astype(str).tolist() == ["datetime64[us]", "category", "float64"]
        table.frame.loc[0, "close"] = 99
    pd.testing.assert_frame_equal(wide, before)


def test_folder(tmp_path):
    (tmp_path / "A.csv").write_text(HEADER + ROWS)
    (tmp_path / "B.csv.gz").write_bytes(gzip.compress((HEADER + ROWS).encode()))
    (tmp_path / "symbol=NA").mkdir()
    walk(2).to_parquet(tmp_path / "symbol=NA/part-0.parquet")
    walk(2).to_excel(tmp_path / "D.xlsx")
    for name in ("_state.csv", ".partial.parquet", "README.txt", "chart.png"):
        (tmp_path / name).write_text("Not a table.")
    table = read_table(tmp_path)
    assert list(closes(table)) == ["A", "B", "D", "NA"]
    assert table.frame["open"].isna().tolist() == [False] * 4 + [True] * 4
    assert any("README.txt" in note for note in table.notes)
    assert list(closes(read_table(tmp_path, ReadOptions(files="A.*")))) == ["A"]


def test_kraken_archive_gives_one_bar_length(tmp_path):
    with zipfile.ZipFile(tmp_path / "k.zip", "w") as archive:
        for name, close in (("ETHUSD_1", 1), ("ETHUSD_60", 2), ("XBTUSD_1", 3)):
            archive.writestr(f"all/{name}.csv", f"1735671600,{close},9,1,{close},5,2\n")
        archive.writestr("all/NEWUSD_1.csv", "")
        archive.writestr("__MACOSX/._ETHUSD_1.csv", "\0")
    assert closes(read_table(tmp_path / "k.zip")) == {"ETHUSD": [1], "XBTUSD": [3]}
    assert closes(read_table(tmp_path / "k.zip", ReadOptions(files="*_60.csv"))) == {"ETHUSD": [2]}


@pytest.mark.parametrize("name", ["a.zip", "a.xlsx", "a.csv.gz"])
def test_archives_past_the_limit_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED_BYTES", 1000)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(bytes(4_000_000)))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", bytes(4_000_000))
    with pytest.raises(InputError, match="200 times its size"):
        read_table(tmp_path / name)


def test_workbook(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame({"Notes": ["Checked in May"]}).to_excel(writer, sheet_name="Notes")
        walk(2).to_excel(writer, sheet_name="A", startrow=3, startcol=1, index=False)
        walk(2).assign(ticker=True).to_excel(writer, sheet_name="B")
    assert closes(read_table(tmp_path / "a.xlsx")) == {"A": [10.5, 11.5], "TRUE": [10.5, 11.5]}
    assert list(closes(read_table(tmp_path / "a.xlsx", ReadOptions(sheet="A")))) == ["A"]
    with pytest.raises(InputError, match="Notes, A, B"):
        read_table(tmp_path / "a.xlsx", ReadOptions(sheet="Z"))


def test_a_split_is_no_signal(read):
    content = (
        "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-15,98,104,96,100,50,7\n"
        "2024-01-16,98,104,96,100,,7\n2024-01-17,50,52,49,51,51,7\n"
    )
    assert numbers(read(content)) == [[49, 52, 48, 50, 7], [50, 52, 49, 51, 7]]
    assert read(content).left_out == {"no adjusted close": 1}
    assert closes(read(content, adjust=False)) == {"a": [100, 100, 51]}


def test_an_empty_last_bar_is_dropped_and_counted(read):
    table = read(f"{HEADER}{ROWS}2024-01-17,NaN,NaN,NaN,NaN,300\n")
    assert (numbers(table), table.left_out) == (BARS, {"no prices": 1})


def test_an_empty_open_stays_empty(read):
    table = read(HEADER + ROWS.replace("15,10.5", "15,#N/A"))
    assert table.frame["open"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("1999-01-01,2,1,0", "non-positive price"),
        ("1999-01-01,2,1,3", "price outside the high-low range"),
        ("1999-01-01,2,1,about 2", "unreadable cell"),
        ("1999-01-01,inf,1,2", "unreadable cell"),
        ("1999-02-30,2,1,2", "unreadable time"),
        (",2,1,2", "unreadable time"),
        ("1999-01-01,2,1", "wrong number of cells"),
    ],
)
def test_bad_rows_are_tolerated_only_while_rare(read, line, reason):
    lines = walk(1500).to_csv(index=False).splitlines()
    lines[200:200] = ["", "a remark"]
    lines.insert(300, line)
    table = read("\n".join(lines))
    assert (len(table.frame), table.left_out[reason]) == (1500, 1)
    with pytest.raises(InputError, match=r"line 301 .*max_bad_fraction=0\.002"):
        read("\n".join(lines[:800]))


def test_duplicates(read):
    content = "date,close\n2024-01-15,1\n2024-01-16,5\n2024-01-15,2\n2024-01-16,5\n"
    assert closes(read(content, duplicates="first")) == {"a": [1, 5]}
    assert closes(read(content, duplicates="last")) == {"a": [2, 5]}


@pytest.mark.parametrize("step", [1, -1])
def test_the_hour_that_comes_twice(read, step):
    clock = ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]
    rows = [f"2024-11-03 {t},{s},{n + 1}" for n, t in enumerate(clock) for s in "AB"][::step]
    content = "\n".join(["time,symbol,close", *rows])
    table = read(content, timezone="America/New_York")
    assert closes(table) == {symbol: [1, 2, 3, 4, 5, 6] for symbol in "AB"}
    assert times(table)[:6:5] == ["11-03 04:30", "11-03 07:00"]
    with pytest.raises(InputError, match=r"data\.timezone"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("Date,Close\n2024-03-08 00:00:00-05:00,1\n", {}, "03-08 00:00"),
        ("Date,Close\n2024-03-08T05:00:00Z,1\n", {"timezone": "America/New_York"}, "03-08 00:00"),
        ("Date,Close\n2024-03-08,1\n", {"timezone": "Asia/Tokyo"}, "03-08 00:00"),
        ("Date,Close\n1709908200,1\n", {"timezone": "Asia/Tokyo"}, "03-08 14:30"),
        ("Date,Time,Close\n2024.03.08,9:30,1\n", {}, "03-08 09:30"),
        ("Date,Time,Close\n20240308,93000,1\n", {}, "03-08 09:30"),
        ("Date,Time,Close\n20240308,0930,1\n", {}, "03-08 09:30"),
        ("Date,Hour,Close\n2024-03-08,9,1\n", {}, "03-08 09:00"),
        ("Time,Date,Close\n2:30 PM,8 March 2024,1\n", {}, "03-08 14:30"),
        ("2024.03.08,09:30,1,1,1,1,5\n", {}, "03-08 09:30"),
        ("year,month,day,hour,Close\n2024,3,8,9,1\n", {}, "03-08 09:00"),
        ("Date,Close\n2024-03,1\n", {}, "03-01 00:00"),
        ("Date,Close\n2024Q2,1\n", {}, "04-01 00:00"),
        ("Date,Close\n2024-068,1\n", {"date_format": "%Y-%j"}, "03-08 00:00"),
        ("Listed,Traded,Close\n2001-01-01,2024-03-08,1\n", {"timestamp": "traded"}, "03-08 00:00"),
        ("2024-03-08,7,1\n", {"columns": ("date", "volume", "close")}, "03-08 00:00"),
    ],
)
def test_times(read, content, options, expected):
    assert times(read(content, **options)) == [expected]


def test_series(read):
    content = "day,site,flow,rain,sky\n" + "".join(
        f"2024-01-0{day},{site},{flow},0,grey\n"
        for site in ("north", "south")
        for day, flow in ((1, -1), (2, ""), (3, 0))
    )
    table = read(content, kind="series", target="flow")
    assert (table.target, table.extras) == ("flow", ("rain",))
    np.testing.assert_array_equal(table.frame["flow"], [-1, np.nan, 0] * 2)
    assert list(table.frame["symbol"].cat.categories) == ["north", "south"]
    with pytest.raises(InputError, match=r"data\.target.* flow, rain"):
        read(content, kind="series")
    with pytest.raises(InputError, match="'sky', which holds no numbers"):
        read(content, kind="series", target="flow", features=("sky",))


def test_features_beside_prices(read):
    content = "date,unix,close,sentiment,lead_time\n2024-01-15,1705276800,1,-0.5,3\n"
    assert read(content).extras == ()
    assert read(content, features=("*",)).extras == ("sentiment", "lead_time")
    assert read(content, features=("Sentiment",)).frame["Sentiment"][0] == -0.5


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no rows of data"),
        (b"\x89PNG\r\n\x1a\n\0\x81\x8d", {}, "a.csv"),
        ("text", {"name": "a.parquet"}, "cannot read"),
        ("text", {"name": "a.xlsx"}, "cannot read"),
        ("text", {"name": "a.zip"}, "cannot read"),
        (HEADER + ROWS.replace(".", ","), {}, "Quote any name, number"),
        ("date;close\n2024-01-15;1.234\n", {}, "data.decimal=comma"),
        ('date,close\n2024-01-15,"1,234"\n', {}, "data.decimal=point"),
        ("date,close\n01/02/24,1\n01/03/24,2\n", {}, "data.date_order"),
        ("date,close,Close\n2024-01-15,1,2\n", {}, "could be 'close'"),
        ("date,open,prev close\n2024-01-15,1,2\n", {}, "no close column"),
        ("date,apple,pear\n2024-01-15,1,2\n", {}, "--config=series"),
        ("time,close\n1,5\n2,6\n3,7\n", {}, "not a date"),
        ("2024-01-15,1,2\n", {}, "data.columns"),
        ("date,close\n2024-03-10 02:30,1\n", {"timezone": "America/New_York"}, "clock change"),
        (HEADER + ROWS, {"timezone": "Mars"}, "data.timezone"),
        (HEADER + ROWS, {"encoding": "runes"}, "data.encoding"),
        (HEADER + ROWS, {"close": "end"}, "data.close is 'end'"),
        (HEADER + ROWS, {"features": ("mood",)}, "'mood'"),
        (HEADER + ROWS, {"symbols": ("B",)}, "data.symbols has B"),
    ],
)
def test_refusals(read, content, options, words):
    with pytest.raises(InputError) as refusal:
        read(content, **options)
    assert words in str(refusal.value)


def test_wrong_path_and_empty_folder(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="holds no data file"):
        read_table(tmp_path)
