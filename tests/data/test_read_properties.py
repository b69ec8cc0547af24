"""However a table is saved, it is read right or refused: never misread, never a crash."""

import contextlib
import csv
import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.read import read_table
from smartnoise_jax.data.reading.numbers import parse_numbers
from smartnoise_jax.errors import InputError

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%y"]
DAYS += ["%b %d, %Y", "%A, %d %B %Y", "%Y年%m月%d日"]
CLOCKS = ["", " %H:%M", "T%H:%M:%SZ", " %I:%M:%S %p", " %H:%M:%S.000 GMT+0000"]
MARKS = [("", "."), (",", "."), (".", ","), ("", ","), ("\xa0", ","), ("'", ".")]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "a.csv"


@settings(max_examples=150, phases=["generate"])
@given(
    start=st.dates(datetime.date(1975, 1, 1), datetime.date(2024, 1, 1)),
    rows=st.sampled_from([1, 3, 45]),
    seed=st.integers(0, 99),
    day=st.sampled_from(DAYS),
    clock=st.sampled_from(CLOCKS),
    marks=st.sampled_from(MARKS),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    order=st.permutations(["Date", "Close", "Volume"]),
    title=st.sampled_from(["", "Prices, daily\r\n\r\n"]),
    direction=st.sampled_from([1, -1]),
)
def test_saved_tables_come_back(
    path,
    start,
    rows,
    seed,
    day,
    clock,
    marks,
    separator,
    quoting,
    encoding,
    order,
    title,
    direction,
):
    random = np.random.default_rng(seed)
    times = pd.date_range(start, periods=rows, freq="25h" if clock else "D", unit="us")
    close, volume = random.integers(1, 10**7, (2, rows)) / [[100], [1]]
    respell = str.maketrans(dict(zip(",.", marks, strict=True)))
    cells = {
        "Date": [time.strftime(day + clock) for time in times],
        "Close": [f"{value:,.2f}".translate(respell) for value in close],
        "Volume": [f"{value:,.0f}".translate(respell) for value in volume],
    }
    text = io.StringIO()
    body = list(zip(*(cells[name] for name in order), strict=True))[::direction]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([order, *body])
    path.write_bytes((title + text.getvalue()).encode(encoding))
    try:
        frame = read_table(path).frame
    except InputError as refusal:
        assert rows < 45 and "data.date_order" in str(refusal)
        frame = read_table(path, ReadOptions(date_order="mdy" if day[1] == "m" else "dmy")).frame
    assert frame["timestamp"].tolist() == times.tolist()
    assert (frame["close"].tolist(), frame["volume"].tolist()) == (list(close), list(volume))


@settings(max_examples=200)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 150),
            st.integers(0, 12),
            st.binary(max_size=3) | st.text(',;"\n\r :-.e19(', max_size=6).map(str.encode),
        ),
        max_size=4,
    ),
    kind=st.sampled_from(["bars", "series"]),
)
def test_damaged_files_never_crash(path, edits, kind):
    content = bytearray(b"date,symbol,low,close\n")
    content += b"".join(b"1%d/01/2024 09:30,AB,1.5,2.5\n" % day for day in range(3, 8))
    for place, length, replacement in edits:
        content[place : place + length] = replacement
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        frame = read_table(path, ReadOptions(kind=kind, target="close")).frame
        assert not frame.duplicated(["symbol", "timestamp"]).any()
        assert kind == "series" or (frame["close"] > 0).all()


@given(
    seconds=st.lists(st.integers(10**9, 18 * 10**8), min_size=1, max_size=9, unique=True),
    units=st.lists(st.sampled_from([1, 10**3, 10**6, 10**9]), min_size=9, max_size=9),
)
def test_unix_times_in_any_mix_of_units(seconds, units):
    stamps = [second * unit for second, unit in zip(seconds, units, strict=False)]
    frame = read_table(pd.DataFrame({"time": stamps, "close": 1.0})).frame
    assert frame["timestamp"].tolist() == pd.to_datetime(sorted(seconds), unit="s").tolist()


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("6.04M", ".", 6_040_000),
        ("1,5K", ",", 1500),
        ("1 234,50 €", ",", 1234.5),
        ("$(1,200.5)", ".", -1200.5),
        ("\u22121.5", ".", -1.5),
        ("1,23,456.5", ".", 123_456.5),
        ("1,5E+03", ",", 1500),
        (" n/a ", ".", np.nan),
        ("1,5", ".", np.inf),
        ("1.5", ",", np.inf),
        ("1.2.3", ".", np.inf),
    ],
)
def test_numbers(text, mark, value):
    np.testing.assert_array_equal(parse_numbers(pa.chunked_array([[text]]), mark), [value])
