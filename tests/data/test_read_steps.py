"""A counter, or the order of the rows, as time."""

import numpy as np
import pandas as pd
import pytest

from smartnoise_jax.data.clock import read_clock
from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.steps import as_steps, as_times
from smartnoise_jax.errors import InputError

Y = np.random.default_rng(0).normal(size=70_000).round(3)


@pytest.fixture
def read(tmp_path):
    def run(content, target=("*",), **options):
        if isinstance(content, dict):
            frame = pd.DataFrame(content)
            content = frame.assign(y=Y[: len(frame)]).to_csv(index=False)
        (tmp_path / "a.csv").write_text(content)
        return read_table(tmp_path, ReadOptions(kind="series", target=target, **options))

    return run


def steps(table):
    assert table.counts_steps
    return table.as_written(table.frame["timestamp"]).tolist()


def test_step_n_is_n_seconds_after_1970():
    times = as_times([-1, 0, 61])
    assert times.dtype == "M8[us]"
    assert times[2] == np.datetime64("1970-01-01T00:01:01")
    assert as_steps(pd.Series(times)).dtype == np.int64
    assert as_steps(times).tolist() == [-1, 0, 61]


@pytest.mark.parametrize("name", ["t", "step", "time", "index", "idx", "period", "ds", "", "No"])
@pytest.mark.parametrize("target", ["", "y", ("*",)])
def test_a_counter_in_any_order_with_strides_and_absent_steps(read, name, target):
    counter = np.random.default_rng(0).permutation(np.delete(5 * np.arange(20), [3, 4]))
    table = read({name: counter}, target, timezone="Asia/Tokyo")
    assert steps(table) == sorted(counter)
    assert table.frame["y"].tolist() == Y[counter.argsort()].tolist()
    assert (table.targets, table.extras, table.notes) == (("y",), (), ())


@pytest.mark.parametrize("counter", [range(4000), range(500, 3500), range(1, 70_001)], ids=str)
def test_a_long_counter_is_neither_years_nor_days(read, counter):
    assert steps(read({"t": counter})) == list(counter)


@pytest.mark.parametrize(
    ("start", "first"),
    [(1990, "1990"), (20240101, "2024"), (45292, "2024"), (1_704_067_200, "2024")],
)
def test_numbers_that_are_dates_stay_dates(read, start, first):
    for options in ({}, {"timestamp": "t"}):
        table = read({"t": range(start, start + 20)}, **options)
        times = table.frame["timestamp"]
        assert (table.counts_steps, times[0]) == (False, pd.Timestamp(first))
        assert table.as_written(times) is times
    assert steps(read({"t": range(start, start + 20)}, date_format="steps"))[0] == start


def test_dates_win_unless_the_counter_is_named(read):
    content = {"k": range(5, 25), "date": pd.date_range("2024", periods=20)}
    assert not read(content).counts_steps
    table = read(content, timestamp="k")
    assert (steps(table), table.targets) == (list(range(5, 25)), ("y",))


def test_a_counter_restarts_for_each_group(read):
    table = read({"": range(6), "id": [7, 7, 7, 8, 8, 8], "t": [1, 2, 3] * 2})
    assert (steps(table), table.targets) == ([1, 2, 3] * 2, ("y",))
    assert table.frame["symbol"].tolist() == list("777888")


def test_the_sample_with_integer_ds(shared):
    table = read_table(shared / "inputs/more/integer_ds.csv", ReadOptions(kind="series"))
    assert (len(table.frame), steps(table)[0], table.frame.iloc[-1, 2]) == (60, 1, 18.92)


@pytest.mark.parametrize(
    ("header", "targets"),
    [
        ("a,b\n", ("a", "b")),
        ("T,lead_time\n", ("T", "lead_time")),
        ("0,1\n", ("0", "1")),
        ("", ("column 1", "column 2")),
    ],
)
def test_row_order(read, header, targets):
    table = read(header + "1.5,4.5\n0.5,2.5\n,\n2.5,3.5\n\n")
    assert (steps(table), table.targets) == ([0, 1, 2, 3], targets)
    np.testing.assert_array_equal(table.frame[targets[0]], [1.5, 0.5, np.nan, 2.5])
    assert "row order" in table.notes[0]


@pytest.mark.parametrize(("header", "name"), [("flow rate\n", "flow rate"), ("", "column 1")])
def test_one_column(read, header, name):
    table = read(header + "3\n1.5\n\n-2\n", "")
    np.testing.assert_array_equal(table.frame[name], [3, 1.5, np.nan, -2])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ({"city": list("aaabbb")}, [0, 1, 2] * 2),
        ({"id": [1, 2] * 3}, [0, 1, 2] * 2),
        ({"symbol": list("abbaba")}, [0, 1, 2] * 2),
        ({"sky": list("abbaba")}, list(range(6))),
    ],
)
def test_row_order_within_groups(read, column, expected):
    assert steps(read(column | {"x": Y[10:16]})) == expected


def test_a_first_row_with_a_missing_value_is_no_header(read):
    assert steps(read("1.5,\n2.5,3\n0.5,1\n")) == [0, 1, 2]


def test_identifiers_are_not_taken_for_unreadable_dates(read):
    table = read({"item_id": ["FOODS_1_001"] * 3 + ["FOODS_1_002"] * 3, "t": [1, 2, 3] * 2})
    assert (steps(table), table.columns["item_id"]) == ([1, 2, 3] * 2, "symbol")


def test_numbered_columns_beside_a_counter(read):
    table = read("step,0,1\n3,1.5,2.5\n4,0.5,1.5\n")
    assert (steps(table), table.targets) == ([3, 4], ("0", "1"))


DAYS = pd.date_range("2023-03-20", periods=20)


@pytest.mark.parametrize("index", [{}, {"idx": range(20)}], ids=["alone", "beside a counter"])
@pytest.mark.parametrize(
    "column",
    [
        {"date": DAYS.strftime("%Y-%j")},
        {"when": DAYS.strftime("%G-W%V-%u")},
        {"when": DAYS.strftime("%b %d")},
        {"ds": DAYS.strftime("%Y%j").astype(int) + 300 * (DAYS.month > 3)},
        {"time": [f"10:{minute:02}" for minute in range(20)]},
        {"yr": range(1990, 2010)},
        {"": range(1990, 2010)},
    ],
    ids=lambda column: str(next(iter(column.values()))[0]),
)
def test_unreadable_dates_are_never_replaced(read, column, index):
    with pytest.raises(InputError, match="date"):
        read(column | index | {"x": Y[20:40]})


def test_refusals_show_steps(read):
    with pytest.raises(InputError, match="not a date"):
        read({"t": np.arange(20) / 10})
    with pytest.raises(InputError, match=r"duplicate step \('a', 2\) with") as refusal:
        read({"t": [1, 2, 2, 3]})
    assert "zone" not in str(refusal.value)
    with pytest.raises(InputError, match=r"'x3' on line 4 .* not a whole number of steps"):
        read({"t": [1, 2, "x3", 4, 5]})


def test_dates_and_steps_do_not_mix(read, tmp_path):
    (tmp_path / "b.csv").write_text("date,y\n2024-01-01,1\n2024-01-02,2\n")
    with pytest.raises(InputError, match=r"b\.csv has dates, but .*a\.csv counts steps"):
        read({"t": range(3)})


@pytest.mark.parametrize("stride", [1, 5, 7, 60, 420, 1000, 100_000])
def test_an_absent_step_takes_a_tick(stride):
    ticks = np.delete(np.arange(3000), [5, 6, *range(1000, 1050)])
    found, is_gap = read_clock(as_times(3 + stride * ticks))
    assert found.tolist() == ticks.tolist()
    assert ticks[is_gap].tolist() == [1050]
