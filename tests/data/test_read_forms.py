"""Forms that public files have, and their cousins, each against a known answer."""

import numpy as np
import pandas as pd
import pytest

import smartnoise_jax as sn
from smartnoise_jax.cli.main import main
from smartnoise_jax.data.fills import has_no_trade
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.synthetic import random_walk

DAYS = pd.bdate_range("2021-01-04", periods=60, unit="us")
CLOSE = (50 + np.sin(np.arange(60))).round(2)
BARS = pd.DataFrame({"Date": DAYS, "Open": CLOSE + 0.1, "High": CLOSE + 1, "Low": CLOSE - 1})
BARS = BARS.assign(Close=CLOSE, Volume=1000.0 + np.arange(60) % 7 * 100)
PRICES = ["Open", "High", "Low", "Close"]


@pytest.fixture
def read(tmp_path):
    def run(frame, **options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return sn.read_table(tmp_path / "a.csv", sn.ReadOptions(**options))

    return run


@pytest.mark.parametrize(
    ("name", "options", "rows", "first", "last"),
    [
        ("yahoo_fx_outside_range", {}, 60, "2023-03-01", 1.176857),
        ("ib_volume_minus1", {}, 40, "2023-03-01", 1.10891),
        ("netease_suspended_zeros", {}, 36, "2023-03-01", 50.89),
        ("netease_gbk", {"encoding": "gbk"}, 40, "2023-03-01", 51.65),
        ("clock_with_dots", {"kind": "series"}, 48, "2023-03-14 06:00", 1.9),
        ("histdata_header", {}, 40, "2023-03-14 17:00", 1.09889),
        ("finam_yymmdd", {}, 40, "2023-03-01", 54.13),
        ("french_factors", {"kind": "series", "target": "F1"}, 36, "2020-01-01", 0.32),
        ("investing_monthly", {}, 18, "2022-07-01", 224.8),
        ("ambiguous_date_beside_iso", {"kind": "series"}, 40, "2023-02-01 23:40", 1.41),
        ("refinitiv_rics", {}, 120, "2023-03-01", 49.79),
        ("fxcm_bid_ask", {}, 40, "2023-03-01", 1.10628),
        ("crsp", {}, 40, "2023-03-01", 43.76),
        ("two_key_columns", {"kind": "series", "group": "store,item"}, 60, "2023-03-01", 18),
    ],
)
def test_the_samples(shared, name, options, rows, first, last):
    table = sn.read_table(shared / f"inputs/more/{name}.csv", sn.ReadOptions(**options))
    found = len(table.frame), table.frame["timestamp"][0], table.frame[table.target].iloc[-1]
    assert found == (rows, pd.Timestamp(first), last)


@pytest.mark.parametrize("form", ["%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y", "%d.%m.%y"])
def test_days_with_their_digits_run_together(read, form):
    assert read(BARS.assign(Date=DAYS.strftime(form))).frame["timestamp"].tolist() == list(DAYS)


@pytest.mark.parametrize(
    "form",
    ["%Y%m%d %H%M%S", "%Y%m%d %H%M", "%Y%m%dT%H%M%SZ", "%Y%m%d%H", "%d/%m/%Y %H.%M.%S", "%F %I %p"],
)
def test_times_without_colons(read, form):
    times = pd.date_range("2021-01-14", periods=60, freq="5h", unit="us")
    assert read(BARS.assign(Date=times.strftime(form))).frame["timestamp"].tolist() == list(times)


@pytest.mark.parametrize(("first", "last"), [(1928, 2024), (1962, 1975), (2030, 2049)])
def test_two_digit_years(read, first, last):
    days = pd.to_datetime([f"{year}-01-20" for year in range(first, last + 1)])
    table = read(pd.DataFrame({"date": days.strftime("%m/%d/%y"), "close": 1.5}))
    assert table.frame["timestamp"].tolist() == list(days)


@pytest.mark.parametrize("code", [-200, -999, -99.99, -9999, 9999.9])
def test_codes_for_a_missing_value(read, code):
    frame = BARS[["Date"]].assign(y=np.where(np.arange(60) % 10, CLOSE - 50, code))
    table = read(frame, kind="series")
    assert table.frame["y"].isna().sum() == 6 and f"has 6 of {code}" in table.notes[0]
    assert not read(frame, kind="series", missing="none").frame["y"].hasnans
    wide = frame.assign(y=np.where(frame["y"] == code, code, 9000 * frame["y"]))
    assert not read(wide, kind="series").frame["y"].hasnans
    assert read(wide, kind="series", missing=(code,)).frame["y"].isna().sum() == 6


@pytest.mark.parametrize("name", ["unique_id", "station", "store_id", "Location"])
def test_series_whose_dates_never_repeat_stay_apart(read, name):
    frame = BARS[["Date", "Close"]].assign(**{name: np.repeat(["A", "B"], 30)})
    assert read(frame, kind="series").frame["symbol"].tolist() == frame[name].tolist()
    assert read(frame.rename(columns={name: "regime"})).frame["symbol"].nunique() == 1


def test_truth_values_are_features(read):
    frame = BARS[["Date", "Close"]].assign(promo=CLOSE > 50)
    assert read(frame, kind="series", target="Close").frame["promo"].tolist() == list(CLOSE > 50)


def test_the_volume_is_the_shares_and_not_the_money(read):
    frame = BARS.assign(Volume=1.01 * BARS["Volume"] * CLOSE, Papers=BARS["Volume"])
    assert read(frame).frame["volume"].tolist() == BARS["Volume"].tolist()
    assert "volume" not in read(frame.rename(columns={"Volume": "market_cap"})).frame


@pytest.mark.parametrize("name", ["covid", "onsite", "allocation", "sic_code", "adjusted"])
def test_a_column_that_changes_once_is_no_key_and_no_price(read, name):
    frame = read(BARS.assign(**{name: np.repeat([0, 1], 30)})).frame
    assert frame["symbol"].nunique() == 1 and frame["close"].tolist() == list(CLOSE)


def test_tickers_named_like_quotes_and_a_bar_within_a_cell(read):
    wide = BARS[["Date"]].assign(Close_BID=CLOSE, Close_AAPL=2 * CLOSE)
    assert set(read(wide).frame["symbol"]) == {"BID", "AAPL"}
    assert set(read(BARS.assign(pair="BTC|USD")).frame["symbol"]) == {"BTC|USD"}


def test_a_duration_is_no_time_of_day(read):
    assert read(BARS.assign(time=10.49)).frame["timestamp"].tolist() == list(DAYS)


def test_odd_columns_that_are_not_used_do_no_harm():
    frame = BARS.assign(band=pd.cut(CLOSE, 3), tags=[np.arange(2)] * 60)
    assert len(sn.read_table(frame).frame) == 60


def test_one_wrong_bar_is_no_split(read):
    frame = BARS.copy()
    frame.loc[30, PRICES] /= 2
    assert read(frame, splits="adjust").frame["close"].tolist() == frame["Close"].tolist()


@pytest.mark.parametrize("ratio", [2, 10, 1 / 5])
def test_a_split_stops_the_reading_until_it_is_settled(read, tmp_path, capsys, ratio):
    frame = BARS.copy()
    frame.loc[:29, PRICES] *= ratio
    frame.loc[:29, "Volume"] /= ratio
    with pytest.raises(sn.InputError, match=r"2021-02-15.*data\.splits=adjust"):
        read(frame)
    np.testing.assert_allclose(read(frame, splits="adjust").frame.iloc[:, 2:], BARS.iloc[:, 1:])
    kept = read(frame, splits="keep").frame
    main(["inspect", f"--data={tmp_path / 'a.csv'}", "--csv", "--set=data.splits=keep"])
    (tmp_path / "b.csv").write_text(capsys.readouterr().out)
    for clean in (kept, tmp_path / "b.csv", frame.assign(**{"Adj Close": frame["Close"]})):
        np.testing.assert_allclose(sn.read_table(clean).frame["close"], frame["Close"])
    frame.loc[30, "High"] *= 1.3  # a day of news
    assert len(read(frame).frame) == 60


def test_crsp_is_adjusted_by_its_own_factor(read):
    factor = np.where(np.arange(60) < 30, 2, 1)
    frame = pd.DataFrame({"date": DAYS, "PRC": -CLOSE * factor, "CFACPR": factor})
    np.testing.assert_allclose(read(frame).frame["close"], CLOSE)


def test_a_range_is_widened_only_a_little(read):
    frame = BARS.assign(High=CLOSE - 0.1)
    np.testing.assert_allclose(read(frame).frame["high"], BARS["Open"])
    with pytest.raises(sn.InputError, match="outside the high-low range") as refusal:
        read(frame.assign(Close=2 * CLOSE))
    assert "max_bad_fraction" not in str(refusal.value)


def test_no_hint_offers_to_drop_much(read):
    with pytest.raises(sn.InputError, match=r"data\.group") as refusal:
        read(BARS.assign(Date=DAYS[np.arange(60) // 4]))
    assert "duplicates" not in str(refusal.value)


def test_garbled_headings_name_the_encoding(tmp_path):
    (tmp_path / "a.csv").write_text("Дата,Цена,Объем\n2024-01-15,1,2\n", "cp1251")
    with pytest.raises(sn.InputError, match=r"data\.encoding=NAME"):
        sn.read_table(tmp_path / "a.csv")


def test_a_bar_that_moved_was_traded():
    volume, close = np.array([0, 5, 0, 0, 0.0]), np.array([1, 1, 2, 2, 3.0])
    assert has_no_trade(volume, close).tolist() == [False, False, False, True, False]


def test_a_volume_that_stops_leaves_the_windows_in(tmp_path):
    settings, bars = {"arms": ["no_skill", "glm"], "window": 5}, random_walk(600, 2)
    stray = bars.assign(volume=1.0 * (bars.index % 600 == 40))
    run = sn.run("demo", stray, tmp_path / "a", settings=settings, report=False)
    assert "no trade in the last bar" not in run.results["data"]["windows_left_out"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("# date a b", "{} {} {}"),
        (" date       a    b", "{} {} {}"),
        ("date a b", "{}  {}  {}"),
        ("date a  b", "{}  {} {}"),
        ("# date a b", "{} {} {} "),
        ("% date a b", "{} {} {}"),
        ("#\tdate\ta\tb", "{}\t{}\t{}\t"),
        ("Flow, daily, River Glomma, Norway\nobserved,a,b", "{},{},{}"),
        ("#,date,a,b", "{},{},{}"),
        ("# date a b", "7 {} {} {}"),
        ("#\tdate\ta\tb\tnotes", "7\t{}\t{}\t{}\t"),
        ("# Daily flow at the old bridge\nwhen a b", "{} {} {}"),
        ("date\t\ta\tb", "{}\t{}\t{}"),
    ],
)
def test_names_lined_up_with_blanks_keep_their_columns(tmp_path, header, row):
    rows = [row.format(f"2024-01-{day:02}", day % 3 + 0.5, day % 4 + 7.25) for day in range(1, 29)]
    (tmp_path / "a.txt").write_text("\n".join([header, *rows]))
    frame = sn.read_table(tmp_path / "a.txt", ReadOptions(kind="series", target="a")).frame
    assert frame.loc[0, ["a", "b"]].tolist() == [1.5, 8.25]


@pytest.mark.parametrize("header", ["date,flow, m3/s,level,rain", "obs,flow,note,level,rain"])
def test_more_names_than_cells_are_refused_until_named(tmp_path, header):
    path = tmp_path / "river.csv"
    path.write_text(f"{header}\n2024-01-02,1.5,2.5,7\n2024-01-03,1.6,2.4,9\n")
    with pytest.raises(sn.InputError, match="4 cells under 5 column names"):
        sn.read_table(path, ReadOptions(kind="series", target="level"))
    named = ReadOptions(kind="series", target="level", columns=("date", "flow", "level", "rain"))
    assert sn.read_table(path, named).frame["level"].tolist() == [2.5, 2.4]


@pytest.mark.parametrize(
    ("title", "mark"), [("# Daily closing prices", " "), ("# A, Inc., daily", ",")]
)
def test_a_title_above_a_file_without_a_header_gives_no_names(tmp_path, title, mark):
    rows = [f"2024-01-{day:02}{mark}{day % 3 + 5.5}" for day in range(1, 29)]
    (tmp_path / "a.txt").write_text("\n".join([title, *rows]))
    assert sn.read_table(tmp_path / "a.txt").frame["close"][:2].tolist() == [6.5, 7.5]


@pytest.mark.parametrize("mark", [" ", ",", "\t"])
def test_the_names_that_numpy_writes(tmp_path, mark):
    values = np.random.default_rng(0).normal(size=(30, 2))
    np.savetxt(
        tmp_path / "a.txt", values, delimiter=mark, header=f"y{mark}x", footer="end of a run"
    )
    frame = sn.read_table(tmp_path / "a.txt", ReadOptions(kind="series", target="y")).frame
    np.testing.assert_allclose(frame[["y", "x"]], values)


def test_many_rows_without_a_time_are_no_totals():
    frame = pd.DataFrame({"date": pd.date_range("2024", periods=60).astype(str), "close": 5.5})
    frame.loc[57:, "date"] = ""
    assert len(sn.read_table(frame).frame) == 57
    frame.loc[30:, "date"] = ""
    with pytest.raises(sn.InputError, match="30 of 60"):
        sn.read_table(frame)


def test_more_names_than_columns_between_spaces_are_refused(tmp_path):
    rows = [f"2024-01-{day:02} {day % 3}.5 {day % 4}.25" for day in range(1, 29)]
    (tmp_path / "a.txt").write_text("\n".join(["Date Adj Close Volume", *rows]))
    with pytest.raises(sn.InputError, match="3 cells under 4 column names"):
        sn.read_table(tmp_path / "a.txt")
