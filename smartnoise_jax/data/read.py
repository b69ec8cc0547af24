"""From a file, folder or DataFrame to a clean table."""

from pathlib import Path

import pandas as pd

from smartnoise_jax.data.options import ReadOptions
from smartnoise_jax.data.table import Table
from smartnoise_jax.errors import InputError

_DEFAULTS = ReadOptions()


def read_table(source: str | Path | pd.DataFrame, options: ReadOptions = _DEFAULTS) -> Table:
    """Reads bars or series."""
    if isinstance(source, pd.DataFrame):
        raw = source.reset_index(drop=isinstance(source.index, pd.RangeIndex))
        raw = _named(raw, "series", options)
    else:
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        paths = sorted(path.glob("[!._]*")) if path.is_dir() else [path]
        raw = pd.concat([_named(_load(p), p.stem, options) for p in paths], ignore_index=True)
    stamps = pd.to_datetime(raw.pop("timestamp"), utc=True).dt.tz_localize(None).dt.as_unit("us")
    symbols = raw.pop("symbol").astype("category")
    frame = raw.select_dtypes("number").astype("float64")
    left_out = {}
    if options.kind == "bars":
        target = "close"
        prices = [name for name in ("open", "high", "low", "close") if name in frame]
        if "adj_close" in frame:
            frame[prices] = frame[prices].mul(frame.pop("adj_close") / frame["close"], axis=0)
        own = [*prices, *(["volume"] if "volume" in frame else [])]
        empty, bad = frame["close"].isna(), (frame[prices] <= 0).any(axis=1)
        if bad.mean() > 0.001:
            raise InputError("too many prices are not positive.")
        left_out = {"no prices": int(empty.sum()), "price not positive": int(bad.sum())}
        frame = frame[~empty & ~bad]
        features = options.features
    else:
        target = options.target or frame.columns[-1]
        own, features = [target], options.features or ("*",)
    extras = tuple(n for n in frame if n not in own) if features == ("*",) else features
    frame = frame[[*own, *extras]]
    frame.insert(0, "timestamp", stamps)
    frame.insert(1, "symbol", symbols)
    frame["symbol"] = frame["symbol"].cat.remove_unused_categories()
    frame = frame.sort_values(["symbol", "timestamp"], ignore_index=True)
    return Table(frame, target, extras, left_out)


def _load(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    separator = "\t" if path.suffix == ".txt" else ","
    return pd.read_csv(path, sep=separator, keep_default_na=False, na_values=[""])


def _named(raw: pd.DataFrame, stem: str, options: ReadOptions) -> pd.DataFrame:
    names = {"date": "timestamp", "index": "timestamp", options.group or "location": "symbol"}
    raw = raw.rename(columns=names)
    return raw if "symbol" in raw else raw.assign(symbol=stem)
