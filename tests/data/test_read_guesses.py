"""What the reader takes without being told: never a counter, and nothing in place of `50.3 kW`."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.errors import InputError

ROWS = 120
RANDOM = np.random.default_rng(0)
SERIES = pd.DataFrame(
    {
        "date": pd.date_range("2024-01-01", periods=ROWS, freq="h"),
        "load": RANDOM.normal(50, 3, ROWS).round(1),
    }
)
PANEL = pd.concat([SERIES[start:].assign(symbol=name) for name, start in {"A": 0, "B": 50}.items()])
STEPPED = PANEL.assign(n=PANEL.groupby("symbol").cumcount())


def numbered(frame):
    return frame.assign(n=np.arange(len(frame)) + 1)


COUNTERS = {
    "row number": numbered(SERIES),
    "in hundreds": SERIES.assign(n=100 * np.arange(ROWS)),
    "newest first": numbered(SERIES)[::-1],
    "numbered from the newest": numbered(SERIES[::-1]),
    "filtered": numbered(SERIES).sample(frac=0.85, random_state=0).sort_index(),
    "shuffled": numbered(SERIES).sample(frac=1, random_state=0),
    "with a repeated row": numbered(SERIES).iloc[[0, *range(ROWS)]],
    "panel by symbol": numbered(PANEL),
    "panel by date": numbered(PANEL.sort_values("date")),
    "steps by symbol": STEPPED,
    "steps by date, newest first": STEPPED.sort_values("date")[::-1],
}


@pytest.fixture
def read(tmp_path):
    def run(frame, kind="series", **options):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return read_table(tmp_path / "a.csv", ReadOptions(kind=kind, **options))

    return run


@pytest.mark.parametrize("form", COUNTERS)
def test_a_counter_is_never_guessed(read, form):
    frame = COUNTERS[form]
    for table in (read(frame, target="load"), read(frame), read(frame, "bars", features=("*",))):
        assert (table.extras, table.columns["n"]) == ((), "not used")
        assert table.columns["load"] in ("target", "close")
        assert table.notes == ("The column 'n' is a counter, and was not used.",)
    for kind in ("series", "bars"):
        with pytest.raises(InputError, match="no numbers but the counter 'n'"):
            read(frame.drop(columns="load"), kind)


def test_a_counter_is_no_symbol_of_a_wide_panel(read):
    frame = SERIES[["date"]].assign(NO=range(ROWS), AA=SERIES["load"], BB=SERIES["load"] + 1)
    for options in ({}, {"close": "*"}):
        assert set(read(frame, "bars", **options).frame["symbol"]) == {"AA", "BB"}


def test_the_keys_of_an_unrecognised_panel_are_no_counters(read):
    with pytest.raises(InputError, match=r"numeric columns .* are load, shop"):
        read(pd.concat([SERIES.assign(shop=1), SERIES.assign(shop=2)]))


def test_a_short_file_does_not_bring_its_folders_counter_back(tmp_path):
    for name, rows in {"A": ROWS, "B": 3}.items():
        SERIES.assign(No=range(ROWS))[:rows].to_csv(tmp_path / f"{name}.csv", index=False)
    assert read_table(tmp_path, ReadOptions(kind="series", target="load")).extras == ()


def test_the_sample_with_a_row_counter(shared):
    options = ReadOptions(kind="series", target="dust")
    assert read_table(shared / "inputs/more/row_counter.csv", options).extras == ()


def test_a_counter_that_is_named_is_taken(read):
    frame = numbered(SERIES)
    assert read(frame, target="n").target == "n"
    assert read(frame, "bars", close="n").columns["n"] == "close"
    assert read(frame.rename(columns={"n": "close"}), "bars").columns["close"] == "close"
    for features in (("n",), ("*", "n")):
        table = read(frame, target="load", features=features)
        assert (table.extras, table.notes) == (("n",), ())


@pytest.mark.parametrize(
    "frame",
    [
        SERIES.assign(x=SERIES["date"].dt.hour),
        SERIES.assign(x=SERIES["date"].dt.hour)[:24],
        SERIES.assign(x=SERIES["date"].dt.day),
        SERIES.assign(x=RANDOM.permutation(ROWS)),
        numbered(SERIES.sort_values("load")).rename(columns={"n": "Rank"}),
        PANEL.assign(x=PANEL.groupby("date").cumcount() + 1).sort_values(["date", "x"]),
        SERIES.assign(x=RANDOM.integers(1, 4, ROWS).cumsum()),
        SERIES.assign(x=(RANDOM.random(ROWS) < 0.9).cumsum()),
    ],
    ids=["hour", "one day", "day", "rank", "by rank", "daily rank", "meter", "slow meter"],
)
def test_hours_ranks_and_meters_are_no_counters(read, frame):
    assert read(frame, target="load").extras == (frame.columns[-1],)
    assert read(frame.drop(columns="load")).target == frame.columns[-1]


@pytest.mark.parametrize("kind", ["series", "bars"])
@pytest.mark.parametrize("form", ["{} kW", "{}°C", "{} m³/s", "Rs. {}"])
@pytest.mark.parametrize("other", [np.arange(ROWS), RANDOM.random(ROWS)], ids=["counter", "other"])
def test_units_in_the_cells_are_named_as_the_cause(read, kind, form, other):
    frame = SERIES.assign(load=SERIES["load"].map(form.format), other=other)
    with pytest.raises(InputError, match=r"'load' .* has units in its cells, as in '.*50\.4"):
        read(frame, kind)


def test_labels_are_no_units_and_a_named_target_gets_past_them(read):
    quarters = [f"2024Q{2 + row % 2}" for row in range(ROWS)]
    assert read(SERIES.assign(interval="1h", quarter=quarters)).target == "load"
    frame = SERIES.assign(power=SERIES["load"].map("{} kW".format))
    assert read(frame, target="load").target == "load"


@pytest.mark.parametrize("counter", [np.r_[0:250, 249:499], np.arange(500) / 4])
def test_a_counter_may_repeat_a_value_or_count_in_fractions(counter):
    load = np.random.default_rng(0).normal(size=500)
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=500), "k": counter, "load": load})
    table = read_table(frame, ReadOptions(kind="series"))
    assert (table.target, table.extras) == ("load", ())


@pytest.mark.parametrize("start", ["1999-11-30", "2005-03-01", "2020-01-31", "2024-01-31"])
@pytest.mark.parametrize("step", ["min", "5min", "h"])
def test_minutes_run_together_after_a_short_year_are_no_unix_time(read, start, step):
    times = pd.date_range(f"{start} 09:30", periods=ROWS, freq=step)
    frame = SERIES.assign(date=times.strftime("%y%m%d%H%M"))
    assert read(frame).frame["timestamp"].tolist() == times.tolist()


@pytest.mark.parametrize(
    ("rows", "step"), [(3, 1), (50, 1), (120, 1), (39, 60), (120, 10), (20, 100), (120, 3600)]
)
def test_unix_time_that_begins_like_such_minutes_stays_unix_time(read, rows, step):
    seconds = 17_04_06_00_00 + step * np.arange(rows)
    found = read(SERIES[:rows].assign(date=seconds)).frame["timestamp"]
    assert found.tolist() == pd.to_datetime(seconds, unit="s").tolist()


def test_a_ticker_that_changed_hands_is_two_stocks_in_crsp(read):
    frame = SERIES.rename(columns={"load": "PRC"}).assign(TICKER="AB")
    frame["PERMNO"] = np.repeat([10001, 20002], ROWS // 2)
    assert list(read(frame, "bars").frame["symbol"].cat.categories) == ["10001", "20002"]


@pytest.mark.parametrize("first", [733_590, 45_200, 1, 1_704_067_200], ids=str)
@pytest.mark.parametrize("symbols", [1, 2, 600])
def test_a_day_number_under_time_is_no_time_of_day(read, first, symbols):
    days = pd.date_range("2024-01-01", periods=20)
    numbers = first + (86_400 if first > 1e9 else 1) * np.arange(20)
    one = pd.DataFrame({"Date": days.strftime("%Y%m%d"), "time": numbers})
    one["close"] = SERIES["load"]
    frame = one.merge(pd.DataFrame({"symbol": range(symbols)}), how="cross")
    for rows in frame, frame.sort_values(["symbol", "time"]), frame.sample(frac=1, random_state=0):
        assert read(rows, "bars").frame["timestamp"].tolist() == days.tolist() * symbols


@pytest.mark.parametrize(("form", "step", "bars"), [("%H", "h", 24), ("%H%M", "15min", 32)])
def test_as_many_days_as_bars_a_day_keep_their_clock(read, form, step, bars):
    days = pd.date_range("2024-01-01", periods=bars)
    times = pd.DatetimeIndex(
        np.concat([pd.date_range(day, periods=bars, freq=step) for day in days])
    )
    frame = pd.DataFrame({"date": times.date, "time": times.strftime(form), "close": 5.5})
    assert read(frame, "bars").frame["timestamp"].tolist() == times.tolist()


def test_a_few_trades_keep_their_clock(read):
    frame = SERIES[:2].assign(date=["2024-01-02", "2024-01-05"], time=[93100, 141700])
    found = read(frame).frame["timestamp"].astype(str).tolist()
    assert found == ["2024-01-02 09:31:00", "2024-01-05 14:17:00"]


@pytest.mark.parametrize("cities", [["Oslo"], ["Oslo", "Rome"]])
def test_hours_of_sunshine_are_no_time_of_day(read, cities):
    days = pd.date_range("2024-01-01", periods=ROWS)
    frame = pd.concat([SERIES.assign(date=days, city=city) for city in cities])
    table = read(frame.assign(hour=RANDOM.integers(0, 14, len(frame))), target="hour")
    assert table.frame["timestamp"].tolist() == days.tolist() * len(cities)


def test_unix_time_beside_a_date_is_no_time_of_day(read):
    frame = SERIES.assign(date=SERIES["date"].dt.date, time=1_704_067_200 + 3600 * np.arange(ROWS))
    with pytest.raises(InputError, match=r"duplicate timestamp.*data\.timestamp=NAME"):
        read(frame)
    assert read(frame, timestamp="time").frame["timestamp"].tolist() == SERIES["date"].tolist()


def test_short_minutes_in_a_wide_panel_and_across_2000(read):
    for times in pd.date_range("1999-01-04 16:00", periods=30, freq="45D"), SERIES["date"][:3]:
        frame = pd.DataFrame({"date": pd.Index(times).strftime("%y%m%d%H%M"), "close": 5.5})
        frame = frame.merge(pd.DataFrame({"symbol": range(300)}), how="cross")
        assert read(frame, "bars").frame["timestamp"].tolist() == list(times) * 300


def test_digits_that_no_clock_shows_are_no_time_of_day(read):
    days = pd.date_range("2024-01-01", periods=ROWS)
    frame = SERIES.assign(date=days, time=RANDOM.integers(3000, 9000, ROWS))
    assert read(frame, target="load").frame["timestamp"].tolist() == days.tolist()


def test_every_sheet_of_the_wavelet_papers_workbook_has_daily_bars(shared):
    frame = read_table(shared / "data/bao2017_raw_data.xlsx").frame
    assert (frame["timestamp"] == frame["timestamp"].dt.normalize()).all()
    assert frame.groupby("symbol")["timestamp"].max().tolist() == [pd.Timestamp("2016-09-30")] * 12


def test_fractions_of_an_hour_in_a_panel_are_no_time_of_day(read):
    days = pd.date_range("2024-01-01", periods=ROWS)
    frame = pd.concat([SERIES.assign(date=days, town=town) for town in ("Oslo", "Rome")])
    table = read(frame.assign(hour=RANDOM.integers(0, 140, len(frame)) / 10), target="load")
    assert table.frame["timestamp"].tolist() == days.tolist() * 2


@pytest.mark.parametrize("clocks", [["9,30", "10,15"], [" 9.30", "10.15"]], ids=str)
def test_minutes_after_a_point_or_a_comma(read, clocks):
    frame = pd.DataFrame({"date": ["2024-01-02", "2024-01-03"], "close": 5.5})
    found = read(frame.merge(pd.Series(clocks, name="time"), how="cross"), "bars").frame
    expected = [own.strip().replace(",", ":").replace(".", ":").zfill(5) for own in clocks]
    assert found["timestamp"].dt.strftime("%H:%M").tolist() == 2 * expected
