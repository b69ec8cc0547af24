"""A time of day in a column of its own: every usual form gives the same times, or is refused."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.errors import InputError

SAVERS = {
    "point.csv": lambda frame, path: frame.to_csv(path, index=False, float_format="%.10g"),
    "comma.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", float_format="%.10g"
    ),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
}


def hours(times):
    return times.hour + times.minute / 60


def calendar(times):
    return {"year": times.year, "month": times.month, "day": times.day}


def spans(times, length, form, dash):
    return times.strftime(form) + dash + (times + pd.Timedelta(length)).strftime(form)


# name: the step, and the columns beside the date
FORMS = {
    "half hours": ("30min", lambda t: {"hour": hours(t)}),
    "quarters": ("15min", lambda t: {"time": hours(t)}),
    "two decimals": ("30min", lambda t: {"hour": hours(t).map("{:.2f}".format)}),
    "parts of a day": ("6h", lambda t: {"time": hours(t) / 24}),
    "small parts of a day": ("10min", lambda t: {"time": hours(t) / 24}),
    "seconds": ("6h", lambda t: {"time": 3600 * t.hour}),
    "tenths": ("6min", lambda t: calendar(t) | {"hour": hours(t)}),
    "minutes": ("20min", lambda t: calendar(t) | {"minute": 60 * t.hour + t.minute}),
    "hour and clock": ("10min", lambda t: {"hour": t.hour, "time": t.strftime("%H:%M")}),
    "crews in turn": (
        "6h",
        lambda t: {"hour": t.hour, "crew": np.array([*"ABCD"])[(t.hour // 6 + t.day) % 4]},
    ),
    "a stated unit": ("s", lambda t: {"Time (s)": t.second + 60 * t.minute}),
    "hr": ("h", lambda t: {"hr": t.hour}),
    "hour and minute": ("10min", lambda t: {"hour": t.hour, "minute": t.minute}),
    "hour and min": ("10min", lambda t: calendar(t) | {"hour": t.hour, "min": t.minute}),
    "hh and mm": ("15min", lambda t: {"hh": t.hour, "mm": t.minute}),
    "a lowest reading that is often 1": ("h", lambda t: {"hour": t.hour, "min": 1 + t.hour // 17}),
    "the lowest reading": ("h", lambda t: {"hour": t.hour, "min": t.hour % 3}),
    "short names": (
        "10min",
        lambda t: {"YY": t.year, "MM": t.month, "DD": t.day, "hh": t.hour, "mm": t.minute},
    ),
    "delivery hours": ("h", lambda t: {"delivery_hour": t.hour}),
    "spans under any heading": ("h", lambda t: {"MTU": spans(t, "1h", "%H", " - ")}),
    "spans with gaps": ("8h", lambda t: {"time": spans(t, "59min", "%H:%M", "-")}),
    "spans of hours": ("h", lambda t: {"Hours": spans(t, "1h", "%H", "\xa0-\xa0")}),
    "spans of clocks": ("15min", lambda t: {"time": spans(t, "15min", "%H:%M", "\u2013")}),
    "two spans": ("12h", lambda t: {"time": spans(t, "12h", "%H:%M", "-")}),
    "any heading": ("h", lambda t: {"sunrise": "07:15", "Bar start": t.strftime("%H:%M")}),
    "numbered bars": ("h", lambda t: {"bar": t.hour + 1, "start": t.strftime("%H:%M")}),
    "numbered shifts": ("8h", lambda t: {"shift": t.hour // 8, "start": t.strftime("%H:%M")}),
    "with labels": ("12h", lambda t: {"time": 1 * t.hour, "part": t.strftime("%p")}),
    "calendar and HHMM": ("h", lambda t: calendar(t) | {"hour": 100 * t.hour}),
    "calendar and a clock": ("h", lambda t: calendar(t) | {"time": t.strftime("%H:%M")}),
    "calendar and half hours": ("30min", lambda t: calendar(t) | {"hour": hours(t)}),
}


def series(step, columns, rows=300):
    times = pd.date_range("2024-01-02", periods=rows, freq=step)
    frame = pd.DataFrame({"date": times.strftime("%Y-%m-%d"), **columns(times)})
    frame["load"] = np.random.default_rng(0).normal(50, 3, rows).round(1)
    return frame.drop(columns="date") if {"year", "YY"} & set(frame) else frame, times.tolist()


@pytest.fixture
def read(tmp_path):
    def run(frame, name="point.csv", **options):
        SAVERS[name](frame, tmp_path / name)
        return read_table(tmp_path / name, ReadOptions(kind="series", target="load", **options))

    return run


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("form", FORMS)
def test_forms_in_any_order_of_rows(read, form, name):
    frame, times = series(*FORMS[form])
    table = read(frame.sample(frac=1, random_state=0).reset_index(drop=True), name)
    assert table.frame["timestamp"].tolist() == times


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_a_typed_duration_since_midnight(read, unit):
    frame, times = series("6h", lambda t: {"time": (t - t.normalize()).as_unit(unit)})
    assert read(frame, "a.parquet").frame["timestamp"].tolist() == times


@pytest.mark.parametrize(
    ("step", "form", "hours"),
    [
        ("h", "%H:%M-05:00", 5),
        ("D", "16:00-05:00", 21),
        ("D", "07:00:00-08:00", 15),
        ("D", "09:00-10:00", 9),
        ("D", "22:00-23:00", 22),
    ],
)
def test_a_zone_is_told_from_the_end_of_a_span(read, step, form, hours):
    frame, times = series(step, lambda t: {"time": t.strftime(form)})
    later = [own + pd.Timedelta(hours=hours) for own in times]
    assert read(frame).frame["timestamp"].tolist() == later


def test_an_offset_that_changes_in_summer_is_no_span(read):
    times = pd.date_range("2024-03-01 06:30", periods=30, tz="America/Los_Angeles")
    frame = pd.DataFrame({"date": times.date, "time": times.strftime("%H:%M%:z"), "load": 1.5})
    assert read(frame).frame["timestamp"].tolist() == [*times.tz_convert(None)]


def test_bands_of_hours_are_series(read):
    frame, times = series("D", lambda _: {})
    frame = frame.merge(pd.Series(["1-14", "15-29", "30-34"], name="hours"), how="cross")
    assert read(frame).frame["timestamp"].tolist() == 3 * times


def test_one_report_between_the_hourly_ones(read):
    frame, times = series("h", lambda t: calendar(t) | {"hour": t.hour, "min": 50})
    frame = pd.concat([frame, frame[:1].assign(min=12)])
    assert read(frame).frame["timestamp"][0] == times[0] + pd.Timedelta("12min")


@pytest.mark.parametrize("values", [{"DY": 2.77}, {"DD": 287}, {"dd": -0.4}], ids=str)
def test_a_reading_beside_the_month_is_no_day(read, values):
    frame, times = series("MS", lambda t: {"year": t.year, "month": t.month} | values)
    assert read(frame).frame["timestamp"].tolist() == times


def test_a_repeated_hour_does_not_make_a_reading_the_minute(read):
    times = pd.date_range("2024-10-20", periods=300, freq="h", tz="Europe/Oslo")
    lowest = np.random.default_rng(0).integers(0, 30, 300)
    frame = pd.DataFrame({"date": times.date, "hour": times.hour, "min": lowest, "load": 1.5})
    table = read(frame, timezone="Europe/Oslo")
    assert table.frame["timestamp"].tolist() == [*times.tz_convert(None)]


def test_a_calendar_outranks_dates_under_an_unknown_heading(read):
    names = {"YY": "%Y", "MO": "%m", "DY": "%d", "retrieved": "2025-06-01"}
    frame, times = series("D", lambda t: {name: t.strftime(form) for name, form in names.items()})
    assert read(frame).frame["timestamp"].tolist() == times


def test_a_bad_hour_that_is_also_a_feature(read):
    frame, times = series("h", lambda t: calendar(t) | {"hour": t.hour})
    frame.loc[299, "hour"] = 25
    table = read(frame, features=("hour",), max_bad_fraction=0.01)
    assert table.frame["hour"].tolist() == [own.hour for own in times[:-1]]


def test_a_minute_that_never_changes(read):
    frame, times = series("h", lambda t: calendar(t) | {"hour": t.hour, "min": 50, "max_gust": 9})
    assert read(frame).frame["timestamp"][1] == times[1] + pd.Timedelta("50min")


def test_a_short_year_is_not_read_as_another(read):
    frame, _ = series("D", lambda t: calendar(t) | {"year": 19})
    with pytest.raises(InputError, match=r"years under 'year' of .* in full"):
        read(frame)


@pytest.mark.parametrize("name", ["hh", "hours", "rush_hour"])
def test_a_few_numbers_under_a_vague_heading_are_no_hours(read, name):
    frame = series("D", lambda _: {})[0].merge(pd.Series([1, 2, 8], name=name), how="cross")
    with pytest.raises(InputError, match=r"duplicate timestamp.*data\.group"):
        read(frame.assign(load=np.arange(900.0) % 7))


def test_one_half_hour_among_whole_ones(read):
    frame, times = series("h", lambda t: {"hour": hours(t)})
    frame.loc[10, "hour"] = 10.5
    assert read(frame).frame["timestamp"][10] == times[10] + pd.Timedelta("30min")


@pytest.mark.parametrize("hour", [25, 99, -999, 9.3, np.nan])
@pytest.mark.parametrize("days", [calendar, lambda _: {}], ids=["calendar", "date"])
def test_an_impossible_hour_is_a_bad_row_and_moves_nowhere(read, days, hour):
    frame, times = series("h", lambda t: days(t) | {"hour": hours(t)})
    frame.loc[30, "hour"] = hour
    with pytest.raises(InputError, match=r"^'[^']*' on line 32 .* is not a time of day"):
        read(frame)
    kept = read(frame, max_bad_fraction=0.01).frame["timestamp"]
    assert kept.tolist() == times[:30] + times[31:]


@pytest.mark.parametrize("worked", [[7.5, 8, 8.5], [7, 8, 9]], ids=str)
@pytest.mark.parametrize(("names", "group"), [(["Ann", "Bo"], ""), ([1, 2], "employee")])
def test_durations_in_a_panel_stay_a_feature(read, worked, names, group):
    frame, times = series("D", lambda _: {})
    frame = frame.merge(pd.Series(names, name="employee"), how="cross")
    frame["time"] = np.random.default_rng(0).choice(worked, len(frame))
    table = read(frame, group=group)
    assert table.frame["timestamp"].tolist() == 2 * times


@pytest.mark.parametrize(
    "columns",
    [
        lambda t: {"time": (t.hour + 0.5).map("{:.2f}".format)},
        lambda t: {"slot": t.hour},
    ],
    ids=["half past or ten to", "an unknown heading"],
)
def test_what_may_be_no_time_of_day_is_refused(read, columns):
    with pytest.raises(InputError, match=r"duplicate timestamp.*DATE,TIME"):
        read(series("h", columns)[0])


def clocks(count):
    seconds = np.random.default_rng(0).integers(0, 86_400, count)
    return pd.to_datetime(seconds, unit="s").strftime("%H:%M:%S")


@pytest.mark.parametrize(
    "labels", [{"zipcode": [101, 202]}, {"contract": ["Mar 2025", "Jun 2025"]}], ids=str
)
@pytest.mark.parametrize("cells", [clocks(600), ["08:00", "09:30"] * 300], ids=["any", "fixed"])
def test_clocks_in_a_daily_panel_do_not_join_its_series(read, labels, cells):
    frame, times = series("D", lambda _: {})
    frame = frame.merge(pd.DataFrame(labels), how="cross").assign(opens=cells)
    assert read(frame).frame["timestamp"].tolist() == 2 * times


@pytest.mark.parametrize(
    "own",
    [
        {"opens": ["08:00", "09:00", "10:00", "07:00"]},
        {"opens": ["08:00", "20:00"]},
        {"hours": ["08:00-20:00", "09:00-18:00", "10:00-22:00"]},
        {"departs": clocks(30).tolist()},
        {"hr": [6, 9, 14]},
    ],
    ids=["four", "two", "spans", "thirty", "hours"],
)
@pytest.mark.parametrize("order", ["date", "line"])
def test_a_clock_for_each_number_does_not_join_a_panel(read, own, order):
    frame, times = series("D", lambda _: {})
    lines = pd.DataFrame(own).rename_axis("line").reset_index()
    frame = frame.merge(lines, how="cross").sort_values(order, kind="stable")
    with pytest.raises(InputError, match=r"duplicate timestamp.*data\.group"):
        read(frame)
    assert read(frame, group="line").frame["timestamp"].tolist() == len(lines) * times


@pytest.mark.parametrize("step", ["10min", "6h", "25h"])
def test_a_short_calendar_with_few_hours(read, step):
    frame, times = series(step, FORMS["short names"][1], rows=12)
    assert read(frame).frame["timestamp"].tolist() == times


def test_the_time_of_a_revision_hides_no_duplicate(read):
    frame, times = series("D", lambda _: {})
    frame = pd.concat([frame, frame[::5].assign(load=0.5)]).assign(updated=clocks(360))
    assert read(frame, duplicates="last").frame["timestamp"].tolist() == times


@pytest.mark.parametrize(
    "columns",
    [lambda t: calendar(t) | {"time": "48:39"}, lambda t: {"time": 1800 * (1 + t.day % 4)}],
    ids=["beside a calendar", "in seconds"],
)
def test_a_duration_on_each_day_moves_no_row(read, columns):
    frame, times = series("D", columns)
    assert read(frame).frame["timestamp"].tolist() == times


def test_leading_zeros_show_a_clock(read):
    frame, times = series("min", lambda t: {"time": t.strftime("%H%M")}, rows=20)
    assert read(frame).frame["timestamp"].tolist() == times


def test_a_month_is_not_taken_for_the_hour(read):
    with pytest.raises(InputError, match="names a full date"):
        read(series("MS", calendar)[0], timestamp="year,month")


def test_the_columns_can_be_named(read):
    frame, times = series("20min", lambda t: {"slot": t.hour, "m": t.minute})
    assert read(frame, timestamp="date, slot, m").frame["timestamp"].tolist() == times
    with pytest.raises(InputError, match="'slt', which is not a column"):
        read(frame, timestamp="date,slt")
