from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from smartnoise_jax.data.fetch import spans
from smartnoise_jax.data.fetch.store import Coverage, Store, open_store
from smartnoise_jax.errors import InputError

BARS = pd.DataFrame({"timestamp": pd.to_datetime(["2024-01-02"]), "close": [1.0]})
any_span = st.tuples(st.integers(0, 30), st.integers(1, 9)).map(lambda s: (s[0], s[0] + s[1]))


@given(st.sets(st.text()))
@example({"A", "a", "A/B", "A-B", "A_B", "A.B", "../A", "/A", ".A", "_A", "", "CON", "A" * 999})
def test_every_symbol_has_its_own_visible_file_in_the_folder(symbols):
    paths = [Store(Path("store")).path(symbol) for symbol in symbols]
    assert len({path.name.lower() for path in paths}) == len(symbols)
    for path in paths:
        assert path.parent == Path("store") and path.name[0].isalnum()
        assert len(path.name) < 100 and path.stem != "CON"


@given(any_span, st.lists(any_span))
def test_missing_spans_are_a_set_difference(wanted, stored):
    def moments(some):
        return [moment for span in some for moment in range(*span)]

    assert moments(spans.merged(stored)) == sorted(set(moments(stored)))
    assert moments(spans.missing(wanted, stored)) == sorted({*range(*wanted)} - {*moments(stored)})


def test_format_1_stays_readable(tmp_path):
    """Spelled out in full: a later release must pass this test unchanged."""
    (tmp_path / ".store.json").write_text('{"format":1,"source":"kraken"}')
    metadata = {"smartnoise.coverage": '{"spans":[[0,120]],"zone":"UTC"}'}
    prices = {name: [1.0] for name in ("open", "high", "low", "close", "volume")}
    columns = {"timestamp": pa.array([0], pa.timestamp("us")), "symbol": ["BTC/USD"], **prices}
    pq.write_table(pa.table(columns, metadata=metadata), tmp_path / "BTC-USD~7b4c9651c426.parquet")
    with open_store(tmp_path, "kraken") as store:
        assert store.coverage("BTC/USD") == Coverage(((0, 120),))
        assert list(store.read("BTC/USD").close) == [1.0]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(table, file):
        file.write(b"PAR1")
        raise OSError("no space left")

    with open_store(tmp_path, "yahoo") as store:
        store.write("A", BARS, Coverage())
        monkeypatch.setattr(pq, "write_table", fill_the_disk)
        with pytest.raises(OSError, match="space"):
            store.write("A", BARS.assign(close=2.0), Coverage())
        assert list(store.read("A").close) == [1.0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("A.parquet", "the user's own", "holds other data"),
        (".store.json", '{"format":1,"source":"kraken"}', "its own folder"),
        (".store.json", '{"format":2,"source":"yahoo"}', "newer"),
        (".store.json", "{", "damaged"),
    ],
)
def test_a_folder_that_is_not_this_store_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message), open_store(tmp_path, "yahoo"):
        pass
    assert (tmp_path / name).read_text() == text


def test_one_fetch_at_a_time_and_a_damaged_file_is_named(tmp_path):
    with open_store(tmp_path, "yahoo") as store:
        with pytest.raises(InputError, match="another fetch"), open_store(tmp_path, "yahoo"):
            pass
        store.path("A").write_text("not Parquet")
        with pytest.raises(InputError, match=r"A\.parquet is damaged"):
            store.coverage("A")
