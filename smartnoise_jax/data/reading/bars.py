"""The rules for price bars: which are impossible, how they are adjusted, how gaps are filled."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from smartnoise_jax.data.clock import steps_within_symbols, usual_step
from smartnoise_jax.data.reading.names import PRICES
from smartnoise_jax.data.reading.rows import Rows
from smartnoise_jax.data.reading.sheet import Account, option
from smartnoise_jax.errors import InputError
from smartnoise_jax.wording import counted

type Values = dict[str, np.ndarray]
_ROUNDING = 1 + 1e-6  # single precision
_A_LITTLE = 1.03  # a source may take its open and close from another feed than its range
_MAX_FILLED_ROWS = 100_000_000
TURNOVER = " turnover"  # no heading starts with a space


def sound_bars(rows: Rows, keep: np.ndarray, account: Account) -> np.ndarray:
    """`keep` without the bars that have no close or cannot be true."""
    values = rows.values
    if "volume" in values:  # a feed that has none may say so by -1
        values["volume"][values["volume"] == -1] = np.nan
    prices = [values[name] for name in PRICES if name in values]
    is_empty = np.logical_and.reduce([np.isnan(own) for own in prices])
    if len(prices) > 2:  # a day without trade may have zeros, and the close of the day before
        is_empty |= np.logical_and.reduce([own == 0 for own in prices[:3]])
    missing = {"no prices": is_empty, "no close": np.isnan(values["close"])}
    if "adj_close" in values:
        # One unadjusted bar among adjusted ones would be a jump that never happened.
        absent = np.isnan(values["adj_close"])
        missing["no adjusted close"] = absent & (np.bincount(rows.codes, ~absent) > 0)[rows.codes]
    for reason, applies in missing.items():
        account.drop(reason, (applies & keep).sum())
        keep = keep & ~applies
    for reason, names, applies in _impossible(values, account):
        if (applies := applies & keep).any():
            row = int(applies.argmax())
            cells = ", ".join(f"{name} {values[name][row]:.10g}" for name in names)
            hint = (
                f", which {option('adjust', 'false')} would ignore" if "adj_close" in names else ""
            )
            where = f"{rows.where(row)} ({rows.who(row)})"
            account.reject(reason, applies.sum(), f"{reason} ({cells}) on {where}{hint}")
            keep &= ~applies
    return keep


def _impossible(values: Values, account: Account) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Widens the high and low of bars whose open or close is a little outside."""
    for name in (name for name in ("close", *PRICES[:3], "adj_close") if name in values):
        yield "non-positive price", [name], values[name] <= 0
    pairs = ("low", "high"), ("low", "open"), ("low", "close"), ("open", "high"), ("close", "high")
    widened: set[int] = set()
    for lower, upper in (pair for pair in pairs if set(pair) <= set(values)):
        low, high = values[lower], values[upper]
        at = np.flatnonzero(low > high)
        at = at[low[at] > high[at] * _ROUNDING]
        near = at[(low[at] < high[at] * _A_LITTLE) & ((lower, upper) != pairs[0])]
        (low if lower == "low" else high)[near] = (high if lower == "low" else low)[near]
        widened.update(near.tolist())
        if len(near) < len(at):
            yield "price outside the high-low range", [lower, upper], low > high * _ROUNDING
    if widened:
        account.note(
            f"The range of {counted(len(widened), 'bar')} was widened to hold open and close."
        )
    if "volume" in values:
        yield "negative volume", ["volume"], values["volume"] < 0


def adjust(values: Values, account: Account) -> None:
    """Scales all four prices by adjusted close / close, so that a split is no signal."""
    adjusted = values.pop("adj_close")
    np.copyto(adjusted, values["close"], where=np.isnan(adjusted))
    if changed := np.count_nonzero(adjusted != values["close"]):
        if "volume" in values:  # adjusted prices hold later splits, which the volume does not
            values[TURNOVER] = values["close"] * values["volume"]
        factor = np.divide(adjusted, values["close"], out=values["close"])
        for name in {"open", "high", "low"} & set(values):
            values[name] *= factor
        values["close"] = adjusted
        account.note(
            f"Prices of {changed:,} bars were scaled to the adjusted close; "
            f"{option('adjust', 'false')} keeps them as written."
        )


def fill_gaps(frame: pd.DataFrame, account: Account) -> pd.DataFrame:
    """Adds a flat bar of volume 0 for each intraday step without trades."""
    step = usual_step(frame)
    if step is None or step >= pd.Timedelta(hours=23):
        return frame
    times = frame["timestamp"].to_numpy()
    copies = np.ones(len(frame), np.int64)
    same_symbol = np.diff(frame["symbol"].cat.codes.to_numpy()) == 0
    copies[:-1][same_symbol] = np.maximum(steps_within_symbols(frame) // step.to_numpy(), 1)
    if copies.sum() > _MAX_FILLED_ROWS:
        raise InputError(
            f"filling the gaps would give {copies.sum():,} rows, over the limit of "
            f"{_MAX_FILLED_ROWS:,}; use {option('fill_gaps', 'false')}."
        )
    source = np.repeat(np.arange(len(frame)), copies)
    steps_after = np.arange(len(source)) - (copies.cumsum() - copies)[source]
    filled, added = frame.take(source).reset_index(drop=True), steps_after > 0
    filled["timestamp"] = times[source] + steps_after * step.to_numpy()
    for name in frame.columns[2:]:
        flat = filled["close"] if name in PRICES else 0.0 if name == "volume" else np.nan
        filled[name] = filled[name].mask(added, flat)
    account.note(f"{added.sum():,} missing bars were filled with the previous close.")
    return filled
